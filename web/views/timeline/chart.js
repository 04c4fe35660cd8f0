// The flame chart: instructions from left to right, and callees under their callers.
import { h } from '../../lib/dom.js';
import { Calls } from './calls.js';
import { followPointer } from './gestures.js';
import { AXIS, ROW, followsGap, paintActivity, paintAxis, paintCall, paintCursor, paintGap, paintGrid, paintOutline } from './paint.js';
import { clamp } from './position.js';
import { Scrollbar } from './scrollbar.js';
import { Surface } from './surface.js';

const GLIDE_MS = 45;
const CONTEXT = 3 * ROW;
const stillness = matchMedia('(prefers-reduced-motion: reduce)');

export class Chart {
  /** @type {import('./calls.js').Call | null} */
  hovered = null;
  /** The pointer's place, from 0 to 1, while it is over the chart. @type {number | null} */
  pointer = null;
  #scrolled = 0;
  #following = true;
  #drawnAt = 0;
  #note = h('div', { class: 'tl-note' });
  #scrollbar = new Scrollbar((top) => this.scrollBy(top - this.#scrolled));

  /** @param {import('./view.js').Shared} shared */
  constructor({ thread, position, palette, status }) {
    this.thread = thread;
    this.status = status;
    this.position = position;
    this.palette = palette;
    /** What is on the screen, which glides towards the position's range. */
    this.range = { from: position.from, to: position.to };
    this.calls = new Calls(thread, () => this.surface.invalidate(), status.fail);
    const label = 'Flame chart of calls. W and S zoom, A and D pan';
    /** @type {Surface} */
    this.surface = new Surface({ tabindex: 0, role: 'img', 'aria-label': label }, this, thread.signal);
    this.element = h('div', { class: 'tl-chart' }, this.surface.canvas, this.#scrollbar.element, this.#note);
    position.addEventListener('zoom', () => this.resized());
    position.addEventListener('move', () => {
      this.#following = true;
      this.surface.invalidate();
    });
    followPointer(this);
  }

  resized() {
    this.calls.want(this.position.from, this.position.to, this.surface.width);
    this.surface.invalidate();
  }

  /** Ends the glide. */
  settle() {
    this.range = { from: this.position.from, to: this.position.to };
  }

  /** @param {number} pixels */
  scrollBy(pixels) {
    this.#scrolled += pixels;
    this.#following = false;
    this.surface.invalidate();
  }

  /** Zooms about the pointer, or else the cursor, or else the middle. @param {number} factor */
  zoom(factor) {
    const { from, to, span, at } = this.position;
    const resting = at + 1 > from && at < to ? at + 0.5 : from + span / 2;
    this.position.zoom(factor, this.pointer === null ? resting : from + span * this.pointer);
  }

  showAll() {
    this.#following = true;
    this.position.show(0, this.position.total);
  }

  async zoomToCursor() {
    const { position, thread } = this;
    const { at } = position;
    this.#following = true;
    try {
      const [{ enteredAt, leftAt }] = (await thread.ask('stack', { at, limit: 1 })).frames;
      const start = enteredAt ?? (await thread.ask('calls', { start: at, count: 1, times: 'none' })).calls.at(-1).start;
      position.frame(start, leftAt);
    } catch (error) {
      this.status.fail(error);
    }
  }

  /** @param {number} x */
  indexAt(x) {
    return this.range.from + ((this.range.to - this.range.from) * x) / this.surface.width;
  }

  /** The call under a point, or failing that within a pixel or two. @param {number} x @param {number} y */
  callAt(x, y) {
    if (y < AXIS) return null;
    /** @param {number} reach */
    const within = (reach) => this.calls.row(this.#depthAt(y), this.indexAt(x - reach), this.indexAt(x + reach))[0];
    return within(0) ?? within(2) ?? null;
  }

  /** Whether calls ran at a point, even if none is drawn there. @param {number} x @param {number} y */
  isActiveAt(x, y) {
    return y >= AXIS && this.#depthAt(y) < this.calls.deepest(this.indexAt(x), this.indexAt(x + 1));
  }

  /** @param {CanvasRenderingContext2D} pen */
  draw(pen) {
    this.#glide();
    const { width, height, theme } = this.surface;
    const { from, to } = this.range;
    const scene = { pen, theme, width, height, from, to };
    this.calls.select(from, to);
    this.#fitScroll();
    paintActivity(scene, AXIS - Math.round(this.#scrolled), (start, end) => this.calls.deepest(start, end));
    paintGrid(scene);
    for (let depth = this.#depthAt(AXIS); depth <= this.#depthAt(height); depth++) this.#drawRow(scene, depth);
    paintAxis(scene);
    for (const call of this.calls.row(0, from, to).filter(followsGap)) paintGap(scene, call.start);
    paintCursor(scene, this.position.at);
    this.#note.textContent = this.calls.cut ? 'Too many calls to draw them all. Zoom in.' : '';
    this.element.setAttribute('aria-busy', String(this.calls.loading));
  }

  /** @param {import('./paint.js').Scene} scene @param {number} depth */
  #drawRow(scene, depth) {
    const y = AXIS + depth * ROW - Math.round(this.#scrolled);
    const faintest = (scene.to - scene.from) / scene.width / 4;
    for (const call of this.calls.row(depth, scene.from, scene.to)) {
      if (call.instructions < faintest) continue;
      paintCall(scene, call, y, this.palette.colour(call.module, call.function ?? call.moduleAddress, scene.theme.dark, call.own));
    }
    if (this.hovered?.depth === depth) paintOutline(scene, this.hovered, y, scene.theme.text);
  }

  /** @param {number} y */
  #depthAt(y) {
    return Math.floor((y - AXIS + this.#scrolled) / ROW);
  }

  // Until the user scrolls, the whole thread is seen from the top, and a part of it around the cursor's call.
  #fitScroll() {
    const visible = this.surface.height - AXIS;
    const last = Math.max(0, (this.calls.depth + 1) * ROW - visible);
    const { at, span, total } = this.position;
    const { from, to } = this.range;
    if (this.#following && span >= total) {
      this.#scrolled = 0;
    } else if (this.#following && !this.calls.loading && at + 1 > from && at < to) {
      const bottom = this.calls.depthAt(at) * ROW;
      this.#scrolled = clamp(this.#scrolled, bottom + CONTEXT - visible, bottom - CONTEXT);
    }
    this.#scrolled = clamp(this.#scrolled, 0, last);
    this.#scrollbar.set(this.#scrolled, last, visible);
  }

  #glide() {
    const { range, position } = this;
    const now = performance.now();
    const share = 1 - Math.exp(-Math.min(now - this.#drawnAt, GLIDE_MS) / GLIDE_MS);
    this.#drawnAt = now;
    range.from += (position.from - range.from) * share;
    range.to += (position.to - range.to) * share;
    const away = Math.abs(range.from - position.from) + Math.abs(range.to - position.to);
    if (stillness.matches || away < position.span / this.surface.width) this.settle();
    else this.surface.invalidate();
  }
}
