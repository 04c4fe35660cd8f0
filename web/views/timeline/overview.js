// A strip that shows the whole thread's depth, and which part of it the chart has.
import { Calls } from './calls.js';
import { onDrag } from './drag.js';
import { followsGap, paintCursor, paintGap, xOf } from './paint.js';
import { Surface } from './surface.js';

export class Overview {
  /** @type {number[]} For each pixel. */
  #depths = [];

  /** @param {import('./view.js').Shared} shared */
  constructor({ thread, position, status }) {
    this.position = position;
    this.calls = new Calls(thread, () => this.#measure(), status.fail);
    const title = 'The whole thread. Drag to choose a range, or to move the chosen one';
    this.surface = new Surface({ class: 'tl-overview', title, 'aria-hidden': 'true' }, this, thread.signal);
    this.element = this.surface.canvas;
    for (const type of ['move', 'zoom']) position.addEventListener(type, () => this.surface.invalidate());
    onDrag(this.element, (press) => this.#drag(press));
  }

  resized() {
    this.calls.want(0, this.position.total, this.surface.width);
    this.#measure();
  }

  /** @param {CanvasRenderingContext2D} pen */
  draw(pen) {
    const { width, height, theme } = this.surface;
    const { from, to, total, at } = this.position;
    const scene = { pen, theme, width, height, from: 0, to: total };
    const deepest = Math.max(1, ...this.#depths);
    // One deep recursion would flatten all the rest.
    const scale = deepest > 100 ? Math.log1p : Number;
    const left = Math.min(xOf(scene, from), width - 3);
    const right = Math.max(xOf(scene, to), left + 3);
    pen.globalAlpha = 0.45;
    this.#depths.forEach((depth, x) => {
      pen.fillStyle = x >= left && x < right ? theme.accent : theme.muted;
      pen.fillRect(x, height, 1, (-scale(depth) * (height - 4)) / scale(deepest));
    });
    pen.globalAlpha = 1;
    for (const call of this.calls.row(0, 0, total).filter(followsGap)) paintGap(scene, call.start);
    if (to - from < total) {
      pen.fillStyle = pen.strokeStyle = theme.accent;
      pen.strokeRect(left, 0.5, right - left, height - 1);
      pen.globalAlpha = 0.15;
      pen.fillRect(left, 0, right - left, height);
      pen.globalAlpha = 1;
    }
    paintCursor(scene, at);
  }

  #measure() {
    this.calls.select(0, this.position.total);
    this.#depths = Array.from({ length: this.surface.width }, (_, x) =>
      Math.max(this.calls.depthAt(this.#indexAt(x)), this.calls.deepest(this.#indexAt(x), this.#indexAt(x + 1))));
    this.surface.invalidate();
  }

  /** @param {number} x */
  #indexAt(x) {
    return Math.max(0, Math.min(1, x / this.surface.width)) * this.position.total;
  }

  /** @param {PointerEvent} press @returns {(event: PointerEvent) => void} */
  #drag(press) {
    const { position } = this;
    const { from, to, span, total } = position;
    const anchor = this.#indexAt(press.offsetX);
    const inside = span < total && anchor >= from && anchor <= to;
    if (!inside) position.centre(anchor);
    return (event) => {
      const index = this.#indexAt(event.offsetX);
      if (inside) position.show(from + index - anchor, to + index - anchor);
      else if (Math.abs(event.offsetX - press.offsetX) > 3) position.show(Math.min(anchor, index), Math.max(anchor, index));
    };
  }
}
