// A thread's instructions, fetched by the page as the list comes to them.

/**
 * @typedef {object} Instruction
 * @property {number} index
 * @property {string} address
 * @property {string | null} module
 * @property {string | null} function
 * @property {string} entry
 * @property {string | null} file
 * @property {number | null} line
 * @property {string | null} text
 * @property {string} kind
 *
 * @typedef {{before: number, kind: string, detail: string | null, cause?: string}} TraceEvent
 * @typedef {{instructions: Instruction[], events: Map<number, TraceEvent[]>}} Page
 */

const PAGE = 256;
const MAX_PAGES = 64;
const FIELDS = 'index,address,module,function,entry,file,line,text,kind';

export class Instructions {
  /** @type {Map<number, Page>} By number, oldest first. */
  #pages = new Map();
  #busy = false;

  /**
   * @param {import('./thread.js').Thread} thread
   * @param {() => void} changed
   * @param {(error: unknown) => void} failed
   */
  constructor(thread, changed, failed) {
    this.thread = thread;
    this.changed = changed;
    this.failed = failed;
  }

  /** @param {number} index @returns {Instruction | undefined} */
  at(index) {
    return this.#pages.get(this.#pageOf(index))?.instructions[index % PAGE];
  }

  /** @param {number} index Up to the total, for what follows the last instruction. */
  eventsBefore(index) {
    return this.#pages.get(this.#pageOf(index))?.events.get(index);
  }

  /** Fetches one missing page of a range; `changed` then asks again. @param {number} first @param {number} last */
  async want(first, last) {
    let number = this.#pageOf(first);
    while (this.#pages.has(number)) number++;
    if (this.#busy || number > this.#pageOf(last)) return;
    this.#busy = true;
    try {
      this.#keep(number, await this.thread.ask('instructions', { start: number * PAGE, count: PAGE, fields: FIELDS }));
    } catch (error) {
      this.failed(error);
      return;
    } finally {
      this.#busy = false;
    }
    this.changed();
  }

  /** @param {number} index */
  #pageOf(index) {
    return Math.floor(Math.max(0, Math.min(index, this.thread.total - 1)) / PAGE);
  }

  /** @param {number} number @param {{instructions: Instruction[], events: TraceEvent[]}} reply */
  #keep(number, reply) {
    const events = new Map();
    for (const event of reply.events) {
      if (!events.has(event.before)) events.set(event.before, []);
      events.get(event.before).push(event);
    }
    this.#pages.set(number, { instructions: reply.instructions, events });
    const [oldest] = this.#pages.keys();
    if (this.#pages.size > MAX_PAGES) this.#pages.delete(oldest);
  }
}
