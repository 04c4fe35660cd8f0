// Times such as "5 min ago", which keep up with the clock.
import { h } from './dom.js';
import { ago, time } from './format.js';

const TICK_MS = 20_000;

setInterval(() => {
  for (const element of /** @type {NodeListOf<HTMLTimeElement>} */ (document.querySelectorAll('time.ago'))) {
    const text = ago(element.dateTime);
    if (element.textContent !== text) element.textContent = text;
  }
}, TICK_MS);

/**
 * @param {string} timestamp
 * @param {string} [title]
 */
export function timeAgo(timestamp, title = time(timestamp)) {
  return h('time', { class: 'ago', datetime: timestamp, title }, ago(timestamp));
}
