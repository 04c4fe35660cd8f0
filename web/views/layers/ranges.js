// What a row of a PT trace ran, as links into the timeline.
import { get } from '../../lib/api.js';
import { loader } from '../../lib/controls.js';
import { h } from '../../lib/dom.js';
import { count } from '../../lib/format.js';
import { getAll } from '../../lib/pages.js';
import { href } from '../../lib/route.js';

/**
 * @typedef {import('./rows.js').Row} Row
 * @typedef {import('./rows.js').Range} Range
 * @typedef {import('./details.js').Where} Where
 */

const PAGE_RANGES = 100;

/**
 * @param {Where} where
 * @param {Row} row
 * @param {{ rangeStart: number, rangeLimit: number }} part
 * @param {AbortSignal} signal
 * @returns {Promise<Range[]>}
 */
async function fetchRanges({ trace, layer }, { id, pid }, part, signal) {
  const path = `/v1/traces/${trace.id}/layers/${layer}`;
  /** @type {Row[]} */
  const rows = id === null ? await getAll(path, 'threads', part, signal) : (await get(path, { ...part, pid, row: id, dead: true }, signal)).threads;
  return rows.find((row) => row.id === id)?.ranges ?? [];
}

/**
 * The timeline, zoomed to a range.
 * @param {Where} where
 * @param {Range} range
 * @param {number} at
 */
const rangeLink = ({ trace }, { tid, start, count: length }, at) => href(`/traces/${trace.id}`, { tid, at, from: start, to: start + length });

/**
 * Buttons for its first and last instructions.
 * @param {Where} where
 * @param {Row} row which has ranges
 * @param {AbortSignal} signal
 */
export async function endLinks(where, row, signal) {
  const [[first], [last]] = await Promise.all([0, (row.rangeCount ?? 1) - 1]
    .map((rangeStart) => fetchRanges(where, row, { rangeStart, rangeLimit: 1 }, signal)));
  return [
    h('a', { class: 'button', href: rangeLink(where, first, first.start) }, 'Where it first ran'),
    h('a', { class: 'button', href: rangeLink(where, last, last.start + last.count - 1) }, 'Where it last ran'),
  ];
}

/**
 * @param {Where} where
 * @param {Range[]} ranges
 */
function rangeTable(where, ranges) {
  /** @type {[string, (range: Range) => import('../../lib/dom.js').Child][]} */
  const all = [
    ['From', (range) => h('a', { href: rangeLink(where, range, range.start) }, count(range.start))],
    ['Instructions', (range) => count(range.count)],
    ['Thread', ({ tid }) => tid],
    ['CPU', ({ cpu }) => cpu],
    ['Task', ({ task }) => ranges.some((each) => each.task !== each.tid) ? task : null],
    ['', ({ certain }) => certain === false ? h('span', { class: 'badge warn', title: 'Another goroutine may have run it' }, 'uncertain') : null],
  ];
  const shown = all.filter(([, content]) => ranges.some((range) => content(range) !== null));
  return h('table', { class: 'table' },
    h('thead', null, h('tr', null, shown.map(([heading]) => h('th', { class: 'number' }, heading)))),
    h('tbody', null, ranges.map((range) => h('tr', null, shown.map(([, content]) => h('td', { class: 'number' }, content(range)))))));
}

/**
 * @param {Where} where
 * @param {Row} row
 * @param {AbortSignal} signal
 */
export function rangePages(where, row, signal) {
  const element = h('div', { class: 'ranges' });
  const load = loader(element, signal);
  /** @type {(rangeStart: number) => Promise<void>} */
  const turnTo = (rangeStart) => load(async (own) => [
    rangeTable(where, await fetchRanges(where, row, { rangeStart, rangeLimit: PAGE_RANGES }, own)),
    rangeStart > 0 && h('button', { onclick: () => turnTo(rangeStart - PAGE_RANGES) }, 'Earlier'),
    rangeStart + PAGE_RANGES < (row.rangeCount ?? 0) && h('button', { onclick: () => turnTo(rangeStart + PAGE_RANGES) }, 'Later'),
  ]);
  turnTo(0);
  return element;
}
