// Who called a place. Frames that are not own code are folded.
import { get } from './api.js';
import { fill, h } from './dom.js';
import { plural } from './format.js';
import { momentLink, nameOf, pathLine } from './places.js';
import { href, replaceQuery } from './route.js';

/**
 * @typedef {import('./frames.js').Frame} Frame
 * @typedef {import('./places.js').Moment & { stack: Frame[], frame: number | null, stackComplete?: boolean }} Stacked
 */

const MAX_ROWS = 6;

/**
 * Stands for `rows`, until it is clicked.
 * @param {string} text
 * @param {HTMLElement[]} rows
 */
function fold(text, rows) {
  const item = h('li', { class: 'folded' });
  const onclick = () => {
    item.replaceWith(...rows);
    /** @type {HTMLElement | null} */ (rows[0].querySelector('a, button'))?.focus();
  };
  fill(item, h('button', { onclick }, text));
  return item;
}

/**
 * @param {{ id: string }} trace
 * @param {Stacked} place
 * @param {string | null} root of the project
 */
export function callerList(trace, place, root) {
  const { stack, tid, stackComplete = true } = place;
  const [shown, ...callers] = stack.slice(place.frame ?? 0);
  if (!callers.length) return null;
  const hasOwn = stack.some(({ own }) => own);
  /** @type {HTMLElement[]} */
  const rows = [];
  /** @type {HTMLElement[]} */
  let foreign = [];
  const flush = () => {
    if (foreign.length) rows.push(fold(plural(foreign.length, 'library frame'), foreign));
    foreign = [];
  };
  let link = momentLink(trace, place);
  let callee = shown;
  for (const each of callers) {
    // What a frame was inlined into stands at the same instruction.
    if (!callee.inlined) link = callee.enteredAt == null ? null : href(`/traces/${trace.id}`, { tid, callOf: callee.enteredAt });
    callee = each;
    const row = h('li', null, h('a', { href: link, title: link ? null : 'Its call is not in the trace' },
      h('span', { title: each.function }, nameOf(each)), pathLine(each, root)));
    if (each.own || !hasOwn) flush();
    (each.own || !hasOwn ? rows : foreign).push(row);
  }
  flush();
  if (rows.length > MAX_ROWS + 1) rows.push(fold('Further callers', rows.splice(MAX_ROWS)));
  return h('div', { class: 'callers' }, h('span', { class: 'muted' }, 'Called by'),
    h('ol', { 'aria-label': 'Callers' }, rows, !stackComplete && h('li', { class: 'muted' }, 'The outermost callers are not shown.')));
}

/**
 * Turns a link's `callOf`, the entry of a frame, into the `at` of its call. A stub or a tail call may lie between the two.
 * @param {{ id: string }} trace
 * @param {URLSearchParams} query
 * @param {AbortSignal} signal
 */
export async function findCall({ id }, query, signal) {
  const path = `/v1/traces/${id}/threads/${encodeURIComponent(query.get('tid') ?? 'main')}/step`;
  const { index } = await get(path, { from: query.get('callOf'), by: 'out', direction: 'backward' }, signal);
  query.set('at', index ?? query.get('callOf'));
  replaceQuery({ at: query.get('at'), callOf: null });
}
