// Moves the cursor as a debugger would, in either direction.
import { h } from '../../lib/dom.js';
import { plural, sentence } from '../../lib/format.js';

/** @typedef {'instruction' | 'line' | 'over' | 'out'} Step */

/** @type {{by: Step, key: string, name: string, does: string}[]} */
export const STEPS = [
  { by: 'instruction', key: 'I', name: 'Instruction', does: 'one instruction' },
  { by: 'line', key: 'L', name: 'Line', does: 'one line, into calls' },
  { by: 'over', key: 'O', name: 'Over', does: 'one line, over calls' },
  { by: 'out', key: 'U', name: 'Out', does: 'out of this function' },
];
const MAX_WAITING = 8;

export class Stepper {
  /** @type {{by: Step, backward: boolean}[]} The first is under way. */
  #queue = [];

  /** @param {import('./view.js').Shared} shared @param {import('./panes.js').Panes} panes */
  constructor(shared, panes) {
    this.shared = shared;
    this.panes = panes;
    this.element = h('div', { class: 'tl-steps' }, ...STEPS.map((step) => this.#buttons(step)));
  }

  /**
   * Separate presses each count. A held key waits for its last step, so it stops when it is let go.
   * @param {Step} by @param {boolean} backward @param {boolean} [held]
   */
  async step(by, backward, held = false) {
    if (this.#queue.length > (held ? 0 : MAX_WAITING)) return;
    if (this.#queue.push({ by, backward }) > 1) return;
    try {
      for (; this.#queue.length; this.#queue.shift()) await this.#take(this.#queue[0]);
    } catch (error) {
      this.#queue = [];
      this.shared.status.fail(error);
    }
  }

  /** @param {{by: Step, backward: boolean}} step */
  async #take({ by, backward }) {
    const { thread, position, status } = this.shared;
    const from = position.at;
    const neighbour = from + (backward ? -1 : 1);
    const isOwn = by === 'line' && this.panes.followsSource;
    const { index, complete, lineless, caveat } =
      by === 'instruction' && neighbour >= 0 && neighbour < position.total
        ? { index: neighbour, complete: true, lineless: false, caveat: null }
        : await thread.ask('step', { from, by: isOwn ? 'own-line' : by, direction: backward ? 'backward' : 'forward' });
    if (position.at !== from) return;
    const line = isOwn ? 'line of own code' : 'source line';
    if (lineless && index === null) {
      const scope = caveat ? 'what was kept of this thread' : 'this thread';
      status.say(`No ${line} runs ${backward ? 'before' : 'after'} this in ${scope}. Step by instruction, over or out.`);
    } else if (lineless && !complete) {
      status.say(`No ${line} runs within ${plural(Math.abs(index - from), 'instruction')} of this.`,
        h('button', { onclick: () => position.jump(index) }, 'Skip them'));
    } else if (index === null) {
      const edge = `${backward ? 'begins' : 'ends'} before that step would.`;
      status.say(caveat ? `What was kept ${edge} ${sentence(caveat)}.` : `The thread ${edge}`);
    } else {
      position.move(index);
      if (!complete) status.say('Stopped part of the way through a long step. Step again to go on.');
    }
  }

  /** @param {typeof STEPS[number]} step */
  #buttons({ by, key, name, does }) {
    /** @param {boolean} backward */
    const button = (backward) => {
      const label = `Step ${backward ? 'back' : 'forward'} ${does}`;
      const title = `${label} (${backward ? 'Shift+' : ''}${key})`;
      const onclick = () => this.step(by, backward);
      return h('button', { 'aria-label': label, title, onclick }, backward ? '‹' : `${name} ›`);
    };
    return h('div', { class: 'tl-group' }, button(true), button(false));
  }
}
