// A scrollbar for content that is taller than any element can be.
import { h } from '../../lib/dom.js';
import { onDrag } from './drag.js';
import { clamp } from './position.js';

export class Scrollbar {
  #thumb = h('div', { class: 'tl-thumb' });
  #last = 0;
  element = h('div', { class: 'tl-scrollbar', 'aria-hidden': 'true' }, this.#thumb);

  /** @param {(top: number) => void} scroll */
  constructor(scroll) {
    onDrag(this.element, (press) => {
      const track = this.element.getBoundingClientRect();
      const thumb = this.#thumb.getBoundingClientRect();
      const grip = press.target === this.#thumb ? press.clientY - thumb.top : thumb.height / 2;
      /** @param {PointerEvent} event */
      const follow = (event) =>
        scroll(this.#last * clamp((event.clientY - grip - track.top) / Math.max(1, track.height - thumb.height), 0, 1));
      if (press.target !== this.#thumb) follow(press);
      return follow;
    });
  }

  /** @param {number} top @param {number} last The greatest `top`. @param {number} visible */
  set(top, last, visible) {
    this.#last = last;
    const percent = last > 0 ? (100 * top) / last : 0;
    this.element.classList.toggle('idle', last <= 0);
    this.#thumb.style.height = `${(100 * visible) / (last + visible)}%`;
    this.#thumb.style.top = `${percent}%`;
    this.#thumb.style.transform = `translateY(${-percent}%)`;
  }
}
