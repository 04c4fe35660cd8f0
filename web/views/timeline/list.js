// The instruction list. Only the rows in sight exist, and it scrolls by index, not by pixel.
import { h } from '../../lib/dom.js';
import { wheelPixels } from './drag.js';
import { Instructions } from './instructions.js';
import { isSelecting } from './lines.js';
import { clamp } from './position.js';
import { eventRow, headingRow, instructionRow, pendingRow } from './rows.js';
import { Scrollbar } from './scrollbar.js';

// As in style.css.
const ROW = 20;
const MARGIN_ROWS = 2;
const READ_AHEAD = 64;

export class List {
  /** How many rows fit. */
  rows = 1;
  #top = -Infinity;
  #following = true;
  #swipe = { top: 0, y: 0 };
  #body = h('div', { class: 'tl-rows', role: 'listbox', tabindex: 0, 'aria-label': 'Instructions' });
  #scrollbar = new Scrollbar((top) => this.#scrollTo(top));

  /** @param {import('./view.js').Shared} shared */
  constructor({ thread, position, palette, status }) {
    this.position = position;
    this.palette = palette;
    this.instructions = new Instructions(thread, () => this.#render(), status.fail);
    const scroller = h('div', { class: 'tl-scroller' }, this.#body, this.#scrollbar.element);
    this.element = h('section', { class: 'tl-list' }, headingRow(), scroller);
    /** @param {WheelEvent} event */
    const turn = (event) => this.#scrollTo(this.#top + wheelPixels(event).y / ROW);
    scroller.addEventListener('wheel', turn, { passive: true });
    this.#body.addEventListener('pointerdown', (press) => {
      if (press.pointerType === 'touch') this.#swipe = { top: this.#top, y: press.clientY };
    });
    this.#body.addEventListener('pointermove', ({ pointerType, clientY }) => {
      const rows = (this.#swipe.y - clientY) / ROW;
      if (pointerType === 'touch' && Math.abs(rows) >= 1) this.#scrollTo(this.#swipe.top + rows);
    });
    position.addEventListener('move', () => {
      this.#following = true;
      this.#render();
    });
    const observer = new ResizeObserver(() => {
      this.rows = Math.max(1, Math.floor(this.#body.clientHeight / ROW));
      this.#render();
    });
    observer.observe(this.#body);
    thread.signal.addEventListener('abort', () => observer.disconnect());
  }

  /** @param {number} top */
  #scrollTo(top) {
    this.#top = top;
    this.#following = false;
    this.#render();
  }

  /** The first instruction, if `rows` rows are to end with that at `index`. @param {number} index @param {number} rows */
  #topFor(index, rows) {
    /** @param {number} each */
    const height = (each) => (this.instructions.eventsBefore(each) ? 2 : 1);
    let top = index;
    for (let used = height(top); top > 0 && used + height(top - 1) <= rows; used += height(top)) top--;
    return top;
  }

  // A step scrolls as little as it can, and a leap puts the cursor in the middle.
  #revealCursor() {
    const { at } = this.position;
    const margin = Math.min(MARGIN_ROWS, Math.floor(this.rows / 4));
    const near = clamp(this.#top, this.#topFor(at, this.rows - margin), at - margin);
    this.#top = Math.abs(near - this.#top) < this.rows / 2 ? near : this.#topFor(at, Math.ceil(this.rows / 2));
  }

  #render() {
    const { total } = this.position;
    const ending = this.instructions.eventsBefore(total);
    const last = this.#topFor(total - 1, this.rows - (ending ? 1 : 0));
    if (this.#following) this.#revealCursor();
    this.#top = clamp(this.#top, 0, last);
    const top = Math.round(this.#top);
    const rows = [];
    for (let index = top; index <= total && rows.length <= this.rows; index++) {
      const events = this.instructions.eventsBefore(index);
      if (events) rows.push(eventRow(events));
      if (index < total) rows.push(this.#row(index, index === top));
    }
    this.#body.replaceChildren(...rows);
    this.#body.setAttribute('aria-activedescendant', `instruction-${this.position.at}`);
    this.#scrollbar.set(top, last, this.rows);
    this.instructions.want(top - READ_AHEAD, top + this.rows + READ_AHEAD);
  }

  /** @param {number} index @param {boolean} first */
  #row(index, first) {
    const instruction = this.instructions.at(index);
    if (instruction?.file) this.element.classList.add('has-lines');
    const above = first ? undefined : this.instructions.at(index - 1);
    const row = instruction ? instructionRow(instruction, above, this.palette) : pendingRow(index);
    row.id = `instruction-${index}`;
    row.setAttribute('aria-selected', String(index === this.position.at));
    row.addEventListener('click', () => {
      if (!isSelecting()) this.position.move(index);
    });
    return row;
  }
}
