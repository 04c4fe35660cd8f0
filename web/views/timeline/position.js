// The cursor and the zoom, which every pane shares and the URL keeps.
import { replaceQuery } from '../../lib/route.js';

const NARROWEST = 8;
// Browsers limit how often a page may change its URL.
const SAVE_DELAY_MS = 120;

/** @type {(value: number, low: number, high: number) => number} */
export const clamp = (value, low, high) => Math.max(low, Math.min(high, value));

/** @type {(text: string | null) => number | null} */
const integer = (text) => (text !== null && /^-?\d+$/.test(text) ? Number(text) : null);

/** Sends 'move' when the cursor changes, and 'zoom' when the range does. */
export class Position extends EventTarget {
  from = 0;
  to = 0;
  /** False while the view opens, so that Back leaves it in one press. */
  remembers = false;
  #timer = 0;

  /**
   * @param {number} total
   * @param {URLSearchParams} query
   * @param {AbortSignal} signal
   */
  constructor(total, query, signal) {
    super();
    this.total = total;
    this.signal = signal;
    const at = integer(query.get('at')) ?? -1;
    this.at = clamp(at < 0 ? total + at : at, 0, total - 1);
    this.#fit(integer(query.get('from')) ?? 0, integer(query.get('to')) ?? total);
  }

  get span() {
    return this.to - this.from;
  }

  /** Moves the cursor, and pans if it would be out of sight. @param {number} index */
  move(index) {
    this.at = clamp(index, 0, this.total - 1);
    if (this.at + 1 <= this.from || this.at >= this.to) this.centre(this.at);
    this.#announce('move');
  }

  /** A move that the browser's Back button undoes. @param {number} index */
  jump(index) {
    if (index === this.at) return;
    if (this.remembers) {
      this.#save();
      history.pushState(null, '', location.href);
    }
    this.move(index);
  }

  /** @param {number} from @param {number} to */
  show(from, to) {
    this.#fit(from, to);
    this.#announce('zoom');
  }

  /** Shows a call, with a margin. @param {number} start @param {number} end */
  frame(start, end) {
    const margin = (end - start) / 20;
    this.show(Math.max(0, start - margin), Math.min(this.total, end + margin));
  }

  /** @param {number} index */
  centre(index) {
    this.show(index - this.span / 2, index + this.span / 2);
  }

  /** @param {number} instructions */
  pan(instructions) {
    this.show(this.from + instructions, this.to + instructions);
  }

  /** @param {number} factor Below 1 zooms in. @param {number} anchor The index that stays put. */
  zoom(factor, anchor) {
    const span = this.#allowed(this.span * factor);
    const from = anchor - ((anchor - this.from) * span) / this.span;
    this.show(from, from + span);
  }

  /** @param {number} span */
  #allowed(span) {
    return Math.min(this.total, Math.max(NARROWEST, span));
  }

  /** @param {number} from @param {number} to */
  #fit(from, to) {
    const span = this.#allowed(to - from);
    this.from = clamp((from + to - span) / 2, 0, this.total - span);
    this.to = this.from + span;
  }

  /** @param {string} type */
  #announce(type) {
    this.dispatchEvent(new Event(type));
    this.#timer ||= window.setTimeout(() => this.#save(), SAVE_DELAY_MS);
  }

  #save() {
    clearTimeout(this.#timer);
    this.#timer = 0;
    if (this.signal.aborted) return;
    const whole = this.span >= this.total;
    replaceQuery({
      at: this.at,
      from: whole ? null : Math.round(this.from),
      to: whole ? null : Math.round(this.to),
    });
  }
}
