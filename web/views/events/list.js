// A list of any length that fetches and draws only the rows in sight, with a cursor.
import { fill, h, isShortcut } from '../../lib/dom.js';

const ROW_PIXELS = 20;
const PAGE_ROWS = 256;
const KEPT_PAGES = 64;
// Browsers cap an element's height. Past this, the scroll bar stands for a share of the list.
const MAX_PIXELS = 4_000_000;

/**
 * @template Item
 * @typedef {object} Source
 * @property {number} total
 * @property {(start: number, count: number) => Promise<Item[]>} fetch
 * @property {(item: Item) => (HTMLElement | string)[]} cells
 * @property {(item: Item) => void} onCursor
 * @property {(error: unknown) => void} onError
 */

/** @template Item */
export class EventList {
  /** @type {Map<number, Item[]>} */
  #pages = new Map();
  /** @type {Map<number, HTMLElement>} Rows are kept while they are in sight, and with them any selected text. */
  #drawn = new Map();
  #fetching = false;
  #top = 0;
  #cursor;
  #reported = -1;
  #placedAt = 0;
  #wheelPixels = 0;
  #source;
  #rows = h('div', { class: 'event-rows' });
  #track = h('div', null, this.#rows);
  element = h('div', { class: 'scroll', tabindex: 0, role: 'listbox', 'aria-label': 'Events' }, this.#track);

  /**
   * @param {Source<Item>} source
   * @param {number} cursor
   * @param {AbortSignal} signal
   */
  constructor(source, cursor, signal) {
    this.#source = source;
    this.#cursor = cursor;
    this.#track.style.height = `${Math.min(source.total * ROW_PIXELS, MAX_PIXELS)}px`;
    this.element.addEventListener('scroll', () => this.#onScroll());
    this.element.addEventListener('keydown', (event) => this.#onKey(event));
    if (source.total * ROW_PIXELS > MAX_PIXELS) {
      this.element.addEventListener('wheel', (event) => this.#onWheel(event), { passive: false });
    }
    const observer = new ResizeObserver(() => this.#scrollTo(this.#cursor - (this.#height >> 1)));
    observer.observe(this.element);
    signal.addEventListener('abort', () => observer.disconnect());
  }

  get #height() {
    return Math.max(1, Math.floor(this.element.clientHeight / ROW_PIXELS));
  }

  get #lastTop() {
    return Math.max(0, this.#source.total - this.#height);
  }

  get #travel() {
    return Math.max(1, this.#track.offsetHeight - this.element.clientHeight);
  }

  /** @param {number} top */
  #scrollTo(top) {
    this.#top = Math.max(0, Math.min(top, this.#lastTop));
    this.element.scrollTop = this.#travel * this.#top / (this.#lastTop || 1);
    this.#placedAt = this.element.scrollTop;
    this.#draw();
  }

  #onScroll() {
    if (this.element.scrollTop === this.#placedAt) return;
    this.#placedAt = this.element.scrollTop;
    this.#top = Math.round(this.#lastTop * Math.min(1, this.#placedAt / this.#travel));
    this.#draw();
  }

  /** @param {WheelEvent} event */
  #onWheel(event) {
    if (event.ctrlKey) return;
    event.preventDefault();
    this.#wheelPixels += event.deltaY * (event.deltaMode ? ROW_PIXELS : 1);
    this.#scrollTo(this.#top + Math.trunc(this.#wheelPixels / ROW_PIXELS));
    this.#wheelPixels %= ROW_PIXELS;
  }

  /** @param {KeyboardEvent} event */
  #onKey(event) {
    const step = {
      ArrowUp: -1, ArrowDown: 1, PageUp: -this.#height, PageDown: this.#height, Home: -Infinity, End: Infinity,
    }[event.key];
    if (!step || !isShortcut(event)) return;
    event.preventDefault();
    this.#moveTo(this.#cursor + step);
  }

  /** @param {number} index */
  #moveTo(index) {
    this.#cursor = Math.max(0, Math.min(index, this.#source.total - 1));
    this.#scrollTo(Math.min(this.#cursor, Math.max(this.#top, this.#cursor - this.#height + 1)));
  }

  /** @param {number} index */
  #item(index) {
    const page = Math.floor(index / PAGE_ROWS);
    if (!this.#pages.has(page) && !this.#fetching) this.#load(page);
    return this.#pages.get(page)?.[index % PAGE_ROWS];
  }

  /**
   * One at a time, so that dragging the scroll bar fetches little of what it passes.
   * @param {number} page
   */
  async #load(page) {
    this.#fetching = true;
    try {
      this.#pages.set(page, await this.#source.fetch(page * PAGE_ROWS, PAGE_ROWS));
    } catch (error) {
      return this.#source.onError(error);
    }
    this.#fetching = false;
    if (this.#pages.size > KEPT_PAGES) this.#pages.delete([...this.#pages.keys()][0]);
    this.#draw();
  }

  /** @param {number} index */
  #row(index) {
    const row = this.#drawn.get(index) ?? h('div', {
      class: 'event', id: `event-${index}`, role: 'option', 'aria-posinset': index + 1, 'aria-setsize': this.#source.total,
      // The end of a drag that selects text is no click.
      onclick: () => getSelection()?.isCollapsed === false || this.#moveTo(index),
    });
    this.#drawn.set(index, row);
    const item = !row.firstChild && this.#item(index);
    if (item) fill(row, this.#source.cells(item));
    row.ariaSelected = String(index === this.#cursor);
    return row;
  }

  #draw() {
    const end = Math.min(this.#top + this.#height + 1, this.#source.total);
    for (const [index, row] of this.#drawn) {
      if (index >= this.#top && index < end) continue;
      row.remove();
      this.#drawn.delete(index);
    }
    let next = this.#rows.firstChild;
    for (let index = this.#top; index < end; index++) {
      const row = this.#row(index);
      if (row === next) next = row.nextSibling;
      else this.#rows.insertBefore(row, next);
    }
    this.#rows.style.maxHeight = `${this.element.clientHeight}px`;
    this.element.setAttribute('aria-activedescendant', `event-${this.#cursor}`);
    const item = this.#reported !== this.#cursor && this.#item(this.#cursor);
    if (!item) return;
    this.#reported = this.#cursor;
    this.#source.onCursor(item);
  }
}
