// A scrolling list of lines, of which only those near the visible ones exist.
import { fill, h } from '../../lib/dom.js';

// As in listing.css.
const ROW = 20;
const SPARE_ROWS = 300;
const MARGIN_ROWS = 3;

export class Lines {
  #count = 0;
  #first = 0;
  #end = 0;
  /** The line to bring into sight, until the list has a height. @type {number | null} */
  #wanted = null;
  #sheet = h('div', { class: 'tl-sheet' });

  /**
   * @param {string} label
   * @param {(first: number, end: number) => HTMLElement} make gives an element with a child for each line
   * @param {(row: HTMLElement, line: number) => void} mark
   * @param {AbortSignal} signal
   */
  constructor(label, make, mark, signal) {
    this.make = make;
    this.mark = mark;
    this.element = h('div', { class: 'scroll', tabindex: 0, role: 'group', 'aria-label': label, onscroll: () => this.#cover() }, this.#sheet);
    const observer = new ResizeObserver(() => this.reveal(this.#wanted));
    observer.observe(this.element);
    signal.addEventListener('abort', () => observer.disconnect());
  }

  /** Takes new lines. @param {number} count */
  reset(count) {
    this.#count = count;
    this.#sheet.style.height = `${count * ROW}px`;
    this.#render();
  }

  remark() {
    [...this.#sheet.firstElementChild?.children ?? []].forEach((row, at) => this.mark(/** @type {HTMLElement} */ (row), this.#first + at));
  }

  /** A step scrolls as little as it can, and a leap puts the line in the middle. @param {number | null} line from 0 */
  reveal(line) {
    const { element } = this;
    const { scrollTop, clientHeight } = element;
    this.#wanted = line;
    if (line !== null && clientHeight) {
      const margin = Math.min(MARGIN_ROWS * ROW, clientHeight / 4);
      const near = Math.min(line * ROW - margin, Math.max(scrollTop, (line + 1) * ROW + margin - clientHeight));
      element.scrollTop = Math.abs(near - scrollTop) <= 2 * ROW ? near : (line + 0.5) * ROW - clientHeight / 2;
    }
    this.#cover();
  }

  #visible() {
    const { scrollTop, clientHeight } = this.element;
    return [Math.floor(scrollTop / ROW), Math.ceil((scrollTop + clientHeight) / ROW)].map((line) => Math.min(line, this.#count));
  }

  #cover() {
    const [top, bottom] = this.#visible();
    if (top < this.#first || bottom > this.#end) this.#render();
  }

  #render() {
    const [top, bottom] = this.#visible();
    this.#first = Math.max(0, top - SPARE_ROWS);
    this.#end = Math.min(this.#count, bottom + SPARE_ROWS);
    this.#sheet.style.paddingTop = `${this.#first * ROW}px`;
    fill(this.#sheet, this.make(this.#first, this.#end));
    this.remark();
  }
}

/** The end of a drag that selects text is no click. */
export const isSelecting = () => getSelection()?.isCollapsed === false;
