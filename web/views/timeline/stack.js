// The stack at the cursor.
import { fill, h } from '../../lib/dom.js';
import { count, plural } from '../../lib/format.js';
import { frameList } from '../../lib/frames.js';
import { loading } from '../../lib/states.js';

/**
 * @typedef {Required<import('../../lib/frames.js').Frame>} Frame
 * @typedef {{ at: number, depth: number, complete: boolean, frames: Frame[] }} Reply
 */

const MAX_FRAMES = 300;

export class Stack {
  #busy = false;
  #heading = h('span');
  #body = h('div', { class: 'scroll' }, loading());

  /** @param {import('./view.js').Shared} shared */
  constructor(shared) {
    this.shared = shared;
    this.element = h('section', { class: 'tl-stack', 'aria-label': 'Stack' },
      h('div', { class: 'tl-heading' }, this.#heading), this.#body);
    shared.position.addEventListener('move', () => this.#update());
    this.#update();
  }

  // Moves that come during a request are answered by one more.
  async #update() {
    const { thread, position, status } = this.shared;
    if (this.#busy) return;
    this.#busy = true;
    fill(this.#heading, 'Stack at #', count(position.at));
    this.element.ariaBusy = 'true';
    try {
      for (let at = -1; at !== position.at;) {
        at = position.at;
        this.#render(await thread.ask('stack', { at, limit: MAX_FRAMES }));
      }
      this.element.ariaBusy = 'false';
    } catch (error) {
      status.fail(error);
    }
    this.#busy = false;
  }

  /** @param {Reply} stack */
  #render(stack) {
    const { frames } = stack;
    const list = frameList(frames, { onSelect: (_, depth) => this.#goToCall(stack, depth) });
    frames.forEach((frame, depth) => {
      list.children[depth].className = frame.own || !this.shared.palette.hasOwn ? 'own' : 'system';
      list.children[depth].append(this.#entryButton(frame));
    });
    const opening = !this.#body.querySelector('.frames');
    const hadFocus = this.#body.contains(document.activeElement);
    fill(this.#heading, 'Stack at #', count(stack.at));
    fill(this.#body, list,
      stack.depth > frames.length && h('p', null, `And ${plural(stack.depth - frames.length, 'outer frame')}.`),
      !stack.complete && h('p', null, 'The trace does not show the frames beyond these.'));
    const innermost = list.querySelector('.own');
    innermost?.classList.add('innermost');
    this.#body.scrollTop = 0;
    if (opening) innermost?.scrollIntoView({ block: 'nearest' });
    if (hadFocus) list.querySelector('button')?.focus();
  }

  /** @param {Frame} frame */
  #entryButton({ function: name, enteredAt, inlined }) {
    const label = `Go to the entry of ${name ?? 'this function'}`;
    const onclick = () => enteredAt !== null && this.shared.position.jump(enteredAt);
    const disabled = inlined || enteredAt === null;
    return h('button', { class: 'quiet tl-entry', title: label, 'aria-label': label, disabled, onclick }, 'entry');
  }

  /** Goes back to the call that a frame is waiting in. @param {Reply} stack @param {number} depth */
  async #goToCall(stack, depth) {
    const { position, status } = this.shared;
    try {
      const index = await this.#findCall(stack, depth);
      if (index === null) status.say('That call is not in the trace.');
      else if (position.at === stack.at) position.jump(index);
    } catch (error) {
      status.fail(error);
    }
  }

  /**
   * The instruction before a callee's entry may be a tail call, so this steps out instead.
   * @param {Reply} stack @param {number} depth @returns {Promise<number | null>}
   */
  async #findCall({ at, frames }, depth) {
    const callee = frames.slice(0, depth).reverse().find((frame) => !frame.inlined);
    /** @param {number} from */
    const out = async (from) => (await this.shared.thread.ask('step', { from, by: 'out', direction: 'backward' })).index;
    let index = callee ? callee.enteredAt : at;
    if (callee) {
      while (index !== null && index >= Number(callee.enteredAt)) index = await out(index);
    } else {
      for (let left = depth; left > 0 && index !== null; left--) index = await out(index);
    }
    return index;
  }
}
