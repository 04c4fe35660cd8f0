import { h } from '../../lib/dom.js';
import { onDrag } from './drag.js';
import { clamp } from './position.js';

/** @type {Record<string, number>} */
const KEYS = { ArrowUp: -3, ArrowLeft: -3, ArrowDown: 3, ArrowRight: 3 };

/** @type {Map<string, number>} Sizes outlive the view, so another thread or trace has the same. */
const shares = new Map();

/**
 * Two panes with a bar between them that resizes them.
 * @param {'row' | 'column'} direction
 * @param {string} label
 * @param {number} initial The first pane's share, in percent.
 * @param {HTMLElement} first
 * @param {HTMLElement} second
 */
export function split(direction, label, initial, first, second) {
  const row = direction === 'row';
  const bar = h('div', {
    class: 'tl-splitter',
    role: 'separator',
    tabindex: 0,
    'aria-label': label,
    'aria-orientation': row ? 'vertical' : 'horizontal',
  });
  const both = h('div', { class: `tl-split ${direction}` }, first, bar, second);
  const share = () => shares.get(label) ?? initial;

  /** @param {number} percent */
  function resize(percent) {
    shares.set(label, clamp(percent, 12, 88));
    first.style.flex = `0 0 ${share()}%`;
    bar.setAttribute('aria-valuenow', share().toFixed());
  }

  onDrag(bar, () => (event) => {
    const box = both.getBoundingClientRect();
    resize(100 * (row ? (event.clientX - box.left) / box.width : (event.clientY - box.top) / box.height));
  });
  bar.addEventListener('keydown', (event) => {
    if (!(event.key in KEYS)) return;
    event.preventDefault();
    resize(share() + KEYS[event.key]);
  });
  resize(share());
  return both;
}
