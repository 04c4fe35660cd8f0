// Each function's calls and instructions. All rows are here, and are sorted, filtered and paged as the URL says.
import { fill, h } from '../../lib/dom.js';
import { count, plural } from '../../lib/format.js';
import { current, replaceQuery } from '../../lib/route.js';
import { empty } from '../../lib/states.js';
import { isWanted, percent } from './functions.js';

/** @typedef {import('./functions.js').Row} Row */

const PAGE_ROWS = 200;

/** @type {Record<string, { label: string, title?: string, text?: (row: Row) => string, number?: (row: Row) => number }>} */
const COLUMNS = {
  function: { label: 'Function' },
  module: { label: 'Module', text: (row) => row.module },
  calls: { label: 'Calls', title: 'Entries, by tail calls and signals too', number: (row) => row.calls },
  self: { label: 'Self', title: 'Its own instructions, with inlined code', number: (row) => row.selfInstructions },
  total: { label: 'Total', title: 'With all that it called', number: (row) => row.totalInstructions },
};

export function state() {
  const { query } = current();
  const sort = query.get('sort') ?? '';
  return {
    q: (query.get('q') ?? '').trim().toLowerCase(),
    module: query.get('module') ?? '',
    sort: Object.hasOwn(COLUMNS, sort) ? sort : 'self',
    reverse: query.has('reverse'),
    page: Math.max(1, Math.trunc(Number(query.get('page'))) || 1),
  };
}

/** @param {Row[]} rows */
function arrange(rows) {
  const { q, module, sort, reverse } = state();
  const { number, text = (/** @type {Row} */ row) => row.name } = COLUMNS[sort];
  const { compare } = new Intl.Collator('en');
  const kept = rows.filter((row) => (!module || row.module === module) && isWanted(row, q));
  kept.sort((a, b) => number ? number(b) - number(a) : compare(text(a), text(b)));
  return reverse ? kept.reverse() : kept;
}

/** @param {number} value @param {number} whole */
function shareCell(value, whole) {
  const bar = h('span');
  bar.style.width = `${100 * value / whole}%`;
  return h('td', { class: 'number', title: plural(value, 'instruction') }, h('span', { class: 'share' },
    h('span', null, count(value)),
    h('span', { class: 'muted' }, percent(value, whole)),
    h('span', { class: 'share-bar' }, bar)));
}

/** @param {Row} row @param {number} whole */
function tableRow(row, whole) {
  return h('tr', null,
    h('td', { title: [row.name, row.file && `${row.file}:${row.line}`, row.module].filter(Boolean).join('\n') },
      h('span', { class: 'profile-name' }, h('a', { class: 'mono', href: row.link }, row.name), h('span', { class: 'muted' }, row.place))),
    h('td', { class: 'muted', title: row.module }, row.module),
    h('td', { class: 'number' }, count(row.calls)),
    shareCell(row.selfInstructions, whole),
    shareCell(row.totalInstructions, whole));
}

/** @param {Row[]} functions */
export function table(functions) {
  const whole = functions.reduce((sum, row) => sum + row.selfInstructions, 0);

  /** @param {Parameters<typeof replaceQuery>[0]} changes */
  function change(changes) {
    replaceQuery({ page: null, ...changes });
    draw();
  }

  const heads = Object.entries(COLUMNS).map(([sort, { label, title, number }]) =>
    h('th', { class: `by-${sort} ${number ? 'number' : ''}`, title }, h('button', {
      onclick: () => change({ sort, reverse: state().sort === sort && !state().reverse ? 1 : null }),
    }, label)));
  const body = h('tbody');
  const nothing = functions.length ? empty('No function matches') : empty('No instructions were decoded');
  const scroller = h('div', { class: 'scroll profile-rows' },
    h('table', { class: 'table profile' }, h('thead', null, h('tr', null, heads)), body), nothing);
  const summary = h('span', { class: 'muted spacer', role: 'status' });
  const previous = h('button', { onclick: () => change({ page: state().page - 1 }) }, 'Previous');
  const next = h('button', { onclick: () => change({ page: state().page + 1 }) }, 'Next');

  function draw() {
    const rows = arrange(functions);
    const pages = Math.max(1, Math.ceil(rows.length / PAGE_ROWS));
    if (state().page > pages) replaceQuery({ page: pages });
    const { sort, reverse, page } = state();
    const first = (page - 1) * PAGE_ROWS;
    const shown = rows.slice(first, first + PAGE_ROWS);
    Object.entries(COLUMNS).forEach(([name, { number }], at) => {
      heads[at].ariaSort = name !== sort ? null : Boolean(number) === reverse ? 'ascending' : 'descending';
    });
    fill(body, shown.map((row) => tableRow(row, whole)));
    fill(summary, pages > 1 && `${count(first + 1)}–${count(first + shown.length)} of `, plural(rows.length, 'function'),
      `. Shares are of ${plural(whole, 'instruction')}.`);
    nothing.hidden = rows.length > 0;
    previous.disabled = page === 1;
    next.disabled = page === pages;
    scroller.scrollTop = 0;
  }

  draw();
  return { draw, elements: [scroller, h('div', { class: 'toolbar foot' }, summary, previous, next)] };
}
