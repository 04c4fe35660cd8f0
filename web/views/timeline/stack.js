// The stack at the cursor.
import { fill, h } from '../../lib/dom.js';
import { count, functionName, plural } from '../../lib/format.js';
import { frameList } from '../../lib/frames.js';
import { loading } from '../../lib/states.js';

/** @typedef {import('./frames.js').Frame} Frame */

/**
 * The runs of frames that are not own code, each as its first depth and the one after its last.
 * The innermost frame is where the cursor is, and a stack without own code is all that there is to see.
 * @param {Frame[]} frames
 */
function foreignRuns(frames) {
  /** @type {[number, number][]} */
  const runs = [];
  frames.forEach((frame, depth) => {
    const last = runs.at(-1);
    if (frame.own || !depth) return;
    if (last?.[1] === depth) last[1]++;
    else runs.push([depth, depth + 1]);
  });
  return frames.some(({ own }) => own) ? runs.filter(([first, end]) => end - first > 1) : [];
}

export class Stack {
  #heading = h('span');
  #body = h('div', { class: 'scroll' }, loading());
  /** @type {Set<string>} The folds that are open. */
  #open = new Set();

  /** @param {import('./view.js').Shared} shared */
  constructor(shared) {
    this.shared = shared;
    this.element = h('section', { class: 'tl-stack', 'aria-label': 'Stack' },
      h('div', { class: 'tl-heading' }, this.#heading), this.#body);
    shared.frames.addEventListener('busy', () => this.#wait());
    shared.frames.addEventListener('change', () => this.#render());
    this.#wait();
  }

  #wait() {
    fill(this.#heading, 'Stack at #', count(this.shared.position.at));
    this.element.ariaBusy = 'true';
  }

  #render() {
    const { stack, chosen } = this.shared.frames;
    if (!stack) return;
    const frames = stack.frames.map((frame) => ({ ...frame, function: functionName(frame, frame.entry) }));
    const list = frameList(frames, { onSelect: (_, depth) => this.shared.frames.visitCall(depth) });
    const items = /** @type {HTMLElement[]} */ ([...list.children]);
    frames.forEach((frame, depth) => {
      items[depth].className = frame.own || !this.shared.palette.hasOwn ? 'own' : 'system';
      items[depth].style.setProperty('--depth', String(depth));
      items[depth].append(this.#entryButton(frame));
    });
    for (const [first, end] of foreignRuns(frames)) {
      items[first].before(this.#fold(frames.slice(first, end), items.slice(first, end), stack.depth - end));
    }
    const hadFocus = this.#body.contains(document.activeElement);
    fill(this.#heading, 'Stack at #', count(stack.at));
    fill(this.#body, list,
      stack.depth > frames.length && h('p', null, `And ${plural(stack.depth - frames.length, 'outer frame')}.`),
      !stack.complete && h('p', null, 'The trace does not show the frames beyond these.'));
    this.element.ariaBusy = String(stack.at !== this.shared.position.at);
    this.#body.scrollTop = 0;
    items[chosen]?.classList.add('chosen');
    items[chosen]?.scrollIntoView({ block: 'nearest' });
    if (hadFocus) (items[chosen] ?? list).querySelector('button')?.focus();
  }

  /** @param {Frame[]} frames @param {HTMLElement[]} items @param {number} callers */
  #fold(frames, items, callers) {
    const outermost = frames[frames.length - 1];
    const key = `${callers} ${outermost.function}`;
    const modules = [...new Set(frames.map(({ module }) => module))].join(', ');
    const button = h('button', { title: 'These frames are not own code' },
      h('span', null, `${outermost.function} and ${count(frames.length - 1)} more`), h('span', null, modules));
    const update = () => {
      button.ariaExpanded = String(this.#open.has(key));
      for (const item of items) item.hidden = !this.#open.has(key);
    };
    button.addEventListener('click', () => {
      if (!this.#open.delete(key)) this.#open.add(key);
      update();
    });
    update();
    return h('li', { class: 'tl-fold' }, button);
  }

  /** @param {Frame} frame */
  #entryButton({ function: name, enteredAt, inlined }) {
    const label = `Go to the entry of ${name}`;
    const onclick = () => enteredAt !== null && this.shared.position.jump(enteredAt);
    const disabled = inlined || enteredAt === null;
    return h('button', { class: 'quiet tl-entry', title: label, 'aria-label': label, disabled, onclick }, 'entry');
  }
}
