// The frames at the cursor, and which of them is chosen. The stack and the source both show them.

/**
 * @typedef {Required<import('../../lib/frames.js').Frame> & { entry: string }} Frame
 * @typedef {{ at: number, depth: number, complete: boolean, frames: Frame[] }} Reply
 * @typedef {(frame: Frame, depth: number) => boolean} Wish
 */

const MAX_FRAMES = 300;

/** Sends 'busy' when the cursor has moved on, and 'change' when it has caught up or another frame is chosen. */
export class Frames extends EventTarget {
  /** @type {Reply | null} */
  stack = null;
  /** A depth, or -1. */
  chosen = -1;
  #busy = false;
  /** @type {{ at: number, wish: Wish } | null} */
  #wished = null;

  /**
   * @param {import('./thread.js').Thread} thread
   * @param {import('./position.js').Position} position
   * @param {import('./status.js').Status} status
   */
  constructor(thread, position, status) {
    super();
    this.thread = thread;
    this.position = position;
    this.status = status;
    position.addEventListener('move', () => this.#update());
    this.#update();
  }

  /** Goes to an instruction, and there chooses the innermost frame that fits a wish. @param {number} at @param {Wish} wish */
  visit(at, wish) {
    this.#wished = { at, wish };
    if (at !== this.position.at) this.position.jump(at);
    else if (this.stack?.at === at) this.#choose(this.stack);
  }

  /** Goes back to the call that a frame is waiting in. Without one in the trace, it is only chosen. @param {number} depth */
  async visitCall(depth) {
    const { stack, position, status } = this;
    if (!stack) return;
    const callee = stack.frames.findLastIndex((frame, at) => at < depth && !frame.inlined);
    try {
      const call = callee < 0 ? null : await this.#findCall(stack.frames[callee].enteredAt);
      if (position.at !== stack.at) return;
      this.visit(call ?? stack.at, (_, at) => at === (call === null ? depth : depth - callee - 1));
      if (call === null && callee >= 0) status.say('That call is not in the trace.');
    } catch (error) {
      status.fail(error);
    }
  }

  /**
   * The instruction before a callee's entry may be a tail call, so this steps out instead.
   * @param {number | null} entry @returns {Promise<number | null>}
   */
  async #findCall(entry) {
    let index = entry;
    while (index !== null && index >= Number(entry)) {
      index = (await this.thread.ask('step', { from: index, by: 'out', direction: 'backward' })).index;
    }
    return index;
  }

  // Moves that come during a request are answered by one more.
  async #update() {
    if (this.#busy) return;
    this.#busy = true;
    this.dispatchEvent(new Event('busy'));
    try {
      for (let at = -1; at !== this.position.at;) {
        at = this.position.at;
        this.#choose(await this.thread.ask('stack', { at, limit: MAX_FRAMES }));
      }
    } catch (error) {
      this.status.fail(error);
    }
    this.#busy = false;
  }

  /** @param {Reply} stack */
  #choose(stack) {
    if (this.#wished?.at !== this.position.at) this.#wished = null;
    /** @type {Wish[]} */
    const wishes = [(frame) => frame.own && frame.line !== null, (frame) => frame.own];
    if (this.#wished?.at === stack.at) wishes.unshift(this.#wished.wish);
    this.stack = stack;
    this.chosen = wishes.map((wish) => stack.frames.findIndex(wish)).find((depth) => depth >= 0) ?? -1;
    this.dispatchEvent(new Event('change'));
  }
}
