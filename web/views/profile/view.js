// Each function's calls and instructions. The whole profile is fetched, then sorted and filtered here.
import { get } from '../../lib/api.js';
import { downloadButton, filterBox, picker } from '../../lib/controls.js';
import { fill, h } from '../../lib/dom.js';
import { count, plural, sentence, shortCount } from '../../lib/format.js';
import { firstRunLink } from '../../lib/locate.js';
import { getAll } from '../../lib/pages.js';
import { current, go, replaceQuery } from '../../lib/route.js';
import { empty, loading } from '../../lib/states.js';

/**
 * @typedef {import('../../lib/api.js').Trace} Trace
 * @typedef {{ function: string | null, module: string, offset: string, calls: number,
 *   selfInstructions: number, totalInstructions: number }} Row
 */

const PAGE_ROWS = 200;

/** @param {Row} row */
const nameOf = (row) => row.function ?? `${row.module}+${row.offset}`;

/** @type {Record<string, { label: string, title?: string, text?: (row: Row) => string, number?: (row: Row) => number }>} */
const COLUMNS = {
  function: { label: 'Function', text: nameOf },
  module: { label: 'Module', text: (row) => row.module },
  calls: { label: 'Calls', title: 'Entries, by tail calls and signals too', number: (row) => row.calls },
  self: { label: 'Self', title: 'Its own instructions, with inlined code', number: (row) => row.selfInstructions },
  total: { label: 'Total', title: 'With all that it called', number: (row) => row.totalInstructions },
};

export const keys = [['/', 'Filter the functions']];

function state() {
  const { query } = current();
  const sort = query.get('sort') ?? '';
  return {
    q: (query.get('q') ?? '').toLowerCase(),
    module: query.get('module') ?? '',
    sort: Object.hasOwn(COLUMNS, sort) ? sort : 'self',
    reverse: query.has('reverse'),
    page: Math.max(1, Math.trunc(Number(query.get('page'))) || 1),
  };
}

/** @param {Row[]} rows */
function arrange(rows) {
  const { q, module, sort, reverse } = state();
  const { number, text = nameOf } = COLUMNS[sort];
  const { compare } = new Intl.Collator('en');
  const kept = rows.filter((row) => (!module || row.module === module) && nameOf(row).toLowerCase().includes(q));
  kept.sort((a, b) => number ? number(b) - number(a) : compare(text(a), text(b)));
  return reverse ? kept.reverse() : kept;
}

/**
 * @param {number} value
 * @param {number} whole
 */
function shareCell(value, whole) {
  const percent = 100 * value / whole;
  const bar = h('span');
  bar.style.width = `${percent}%`;
  return h('td', { class: 'number' }, h('span', { class: 'share' },
    h('span', null, count(value)),
    h('span', { class: 'muted' }, `${percent && percent < 0.05 ? '<0.1' : percent.toFixed(1)}%`),
    h('span', { class: 'share-bar' }, bar)));
}

/**
 * @param {Row} row
 * @param {number} whole
 * @param {HTMLElement} link
 */
function tableRow(row, whole, link) {
  return h('tr', null,
    h('td', { class: 'mono', title: nameOf(row) }, link),
    h('td', { class: 'muted', title: row.module }, row.module),
    h('td', { class: 'number' }, count(row.calls)),
    shareCell(row.selfInstructions, whole),
    shareCell(row.totalInstructions, whole));
}

/**
 * @param {Trace} trace
 * @param {string} tid
 */
function downloads({ id, name }, tid) {
  const path = `/v1/traces/${id}`;
  return [
    downloadButton('Folded stacks', 'For flamegraph.pl and speedscope',
      () => [`${path}/profile`, { format: 'folded', tid, module: state().module }, `${name}.folded`]),
    downloadButton('Coverage', 'An lcov tracefile, of all threads',
      () => [`${path}/coverage`, { module: state().module }, `${name}.info`]),
    downloadButton('Perfetto', 'Every call, for the Perfetto UI', () => [`${path}/export`, { tid }, `${name}.json`]),
  ];
}

/** @param {import('../../app.js').Context} context */
export async function show({ root, trace, query, signal }) {
  const tid = query.get('tid') ?? '';
  fill(root, loading());
  const [threads, functions, { caveat }] = await Promise.all([
    getAll(`/v1/traces/${trace.id}/threads`, 'threads', {}, signal),
    /** @type {Promise<Row[]>} */ (getAll(`/v1/traces/${trace.id}/profile`, 'functions', { tid }, signal)),
    get(`/v1/traces/${trace.id}/profile`, { tid, limit: 1 }, signal),
  ]);
  const whole = functions.reduce((sum, row) => sum + row.selfInstructions, 0);
  const modules = [...new Set(functions.map((row) => row.module))].sort();

  /** @param {Parameters<typeof replaceQuery>[0]} changes */
  function change(changes) {
    replaceQuery({ page: null, ...changes });
    draw();
  }

  /** @param {Row} row */
  function linkTo(row) {
    const wanted = row.function ? { function: row.function } : { address: row.offset };
    return firstRunLink(trace, tid, { ...wanted, module: row.module }, nameOf(row), signal);
  }

  const heads = Object.entries(COLUMNS).map(([sort, { label, title, number }]) =>
    h('th', { class: `by-${sort} ${number ? 'number' : ''}`, title }, h('button', {
      onclick: () => change({ sort, reverse: state().sort === sort && !state().reverse ? 1 : null }),
    }, label)));
  const body = h('tbody');
  const nothing = functions.length ? empty('No function matches') : empty('No instructions were decoded');
  const scroller = h('div', { class: 'scroll' },
    h('table', { class: 'table profile' }, h('thead', null, h('tr', null, heads)), body), nothing);
  const summary = h('span', { class: 'muted', role: 'status' });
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
    fill(body, shown.map((row) => tableRow(row, whole, linkTo(row))));
    fill(summary, pages > 1 && `${count(first + 1)}–${count(first + shown.length)} of `, plural(rows.length, 'function'),
      `. Shares are of ${plural(whole, 'instruction')}.`);
    nothing.hidden = rows.length > 0;
    previous.disabled = page === 1;
    next.disabled = page === pages;
    scroller.scrollTop = 0;
  }

  const filter = filterBox('Filter functions', query.get('q'), signal, () => change({ q: filter.value }));
  const threadChoices = threads.map((thread) =>
    [String(thread.tid), `${thread.tid} ${thread.name ?? ''} (${shortCount(thread.instructions)})`]);
  fill(root,
    h('div', { class: 'toolbar' },
      filter,
      picker('Thread', [['', 'All'], ...threadChoices], tid,
        (value) => go(current().path, { ...Object.fromEntries(current().query), tid: value, page: null })),
      picker('Module', [['', 'All'], ...modules.map((name) => [name, name])], state().module,
        (module) => change({ module })),
      h('span', { class: 'spacer' }),
      downloads(trace, tid)),
    caveat && h('div', { class: 'toolbar warn' }, `${sentence(caveat)}.`),
    scroller,
    h('div', { class: 'toolbar foot' }, summary, h('span', { class: 'spacer' }), previous, next));
  draw();
}
