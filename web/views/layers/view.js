// The threads of one layer, beside the details of the chosen one.
import { get } from '../../lib/api.js';
import { chooseByArrows, filterBox, loader } from '../../lib/controls.js';
import { fill, h } from '../../lib/dom.js';
import { count, plural, sentence } from '../../lib/format.js';
import { current, replaceQuery } from '../../lib/route.js';
import { empty, loading } from '../../lib/states.js';
import { details } from './details.js';
import { isNamed, keyOf, label, layerLink, onLink, stateBadge } from './rows.js';

/**
 * @typedef {import('./rows.js').Row} Row
 * @typedef {import('./details.js').Where} Where
 */

const FETCHED_ROWS = 5000;
const DRAWN_ROWS = 500;
// The scheduler's and Go's own frames, which look the same whoever sleeps.
const PARKING = /^(_*schedule|runtime\.)/;

export const keys = [['/', 'Filter the rows'], ['↑ ↓', 'Choose a row, in the table']];

/** @param {Row} row */
function whereabouts({ instructions, frames, commandLine }) {
  if (instructions !== undefined) return count(instructions);
  return commandLine?.join(' ') ?? (frames.find((frame) => !PARKING.test(frame.function ?? '')) ?? frames[0])?.function;
}

/**
 * @param {Row} row
 * @param {string} wanted in lower case
 */
function matches({ id, name, state, waitReason, frames }, wanted) {
  return [id, name, state, waitReason, ...frames.map((frame) => frame.function)].join('\n').toLowerCase().includes(wanted);
}

/** A layer's rows, fetched as far as they are needed. */
class Rows {
  /** @type {Row[]} */
  all = [];
  /** @type {Row[]} Those that pass the filter. */
  found = [];
  /** @type {(row: Row) => boolean} */
  #passes = () => true;
  /** @type {Set<string>} Why some may be absent. */
  missing = new Set();
  /** @type {string | null} */
  cursor = '';

  /**
   * @param {Where} where
   * @param {string | null} pid
   */
  constructor({ trace, layer }, pid) {
    this.path = `/v1/traces/${trace.id}/layers/${layer}`;
    this.pid = pid;
  }

  /** @param {(row: Row) => boolean} passes */
  filter(passes) {
    this.#passes = passes;
    this.found = this.all.filter(passes);
  }

  /**
   * @param {() => boolean} isEnough
   * @param {AbortSignal} signal
   */
  async fetchUntil(isEnough, signal) {
    while (this.cursor !== null && !isEnough()) {
      const page = await get(this.path, { pid: this.pid, cursor: this.cursor, limit: FETCHED_ROWS, rangeLimit: 0 }, signal);
      this.all.push(...page.threads);
      this.found.push(...page.threads.filter(this.#passes));
      for (const { pid, reason } of page.missing) this.missing.add(pid === null ? sentence(reason) : `Process ${pid}: ${reason}`);
      this.cursor = page.nextCursor;
    }
  }
}

/**
 * @param {Where} where
 * @param {Row[]} rows
 * @param {HTMLElement} aside
 * @param {AbortSignal} signal
 */
function table(where, rows, aside, signal) {
  const { trace, layer } = where;
  const isPt = trace.kind === 'intel-pt';
  const describe = loader(aside, signal);
  /** @param {number} at */
  function choose(at) {
    lines.forEach((line, own) => line.classList.toggle('selected', own === at));
    describe(async (own) => details(where, rows[at], own));
  }
  const lines = rows.map((row, at) => h('tr', {
    onclick: (/** @type {Event} */ event) => {
      if (event.target instanceof HTMLAnchorElement) return;
      replaceQuery(keyOf(layer, row));
      choose(at);
    },
  },
  h('td', { class: 'number' }, row.id),
  h('td', null, h('button', { class: 'row-name' }, row.name ?? label(layer, row.id))),
  !isPt && h('td', null, stateBadge(row)),
  h('td', { class: 'number' }, row.pid),
  h('td', null, onLink(trace, row)),
  h('td', { class: isPt ? 'number' : 'mono muted' }, whereabouts(row))));

  const { query } = current();
  const chosen = rows.findIndex((row) => query.has('id') ? isNamed(layer, row, query) : row.state === 'crashed');
  if (chosen < 0 && query.has('id')) fill(aside, empty('Choose a row', h('p', null, `None of these has the id ${query.get('id')}.`)));
  else choose(Math.max(chosen, 0));
  requestAnimationFrame(() => lines[chosen]?.scrollIntoView({ block: 'center' }));

  const head = h('tr', null,
    h('th', { class: 'number' }, 'Id'), h('th', { class: 'wide' }, 'Name'), !isPt && h('th', { class: 'middling' }, 'State'),
    h('th', { class: 'number' }, 'PID'), h('th', null, 'On'),
    h('th', { class: isPt ? 'wide number' : 'wide' }, isPt ? 'Instructions' : 'In'));
  const element = h('table', { class: 'table layer' }, h('thead', null, head), h('tbody', null, lines));
  chooseByArrows(element, '.row-name');
  return element;
}

/**
 * @param {Where} where
 * @param {URLSearchParams} query
 * @param {AbortSignal} signal
 */
function browse(where, query, signal) {
  const rows = new Rows(where, query.get('pid'));
  const list = h('div', { class: 'scroll' });
  const aside = h('div', { class: 'aside sections', 'aria-label': 'Details', role: 'region' });
  const load = loader(list, signal);
  const on = query.get('on');
  const named = () => rows.found.findIndex((row) => isNamed(where.layer, row, query));

  /** @param {number | null} start of the page, or null for the one with the row that the URL names */
  const turnTo = (start) => load(async (own) => {
    rows.filter((row) => (!on || String(row.on?.id) === on) && matches(row, filter.value.toLowerCase()));
    await rows.fetchUntil(() => start === null ? named() >= 0 : rows.found.length > start + DRAWN_ROWS, own);
    const first = start ?? Math.floor(Math.max(named(), 0) / DRAWN_ROWS) * DRAWN_ROWS;
    const { found } = rows;
    const page = found.slice(first, first + DRAWN_ROWS);
    const notes = [...rows.missing].map((reason) => h('p', { class: 'layer-note warn' }, reason));
    if (!page.length) {
      fill(aside);
      return [...notes, empty(rows.all.length ? 'No row matches' : 'There are no rows')];
    }
    if (start) replaceQuery(keyOf(where.layer, page[0]));
    return [...notes, table(where, page, aside, own), h('div', { class: 'toolbar pager' },
      h('span', { class: 'muted' }, page.length < found.length && `${count(first + 1)}–${count(first + page.length)} of `,
        rows.cursor !== null && 'at least ', plural(found.length, 'row')),
      first > 0 && h('button', { onclick: () => restart(first - DRAWN_ROWS) }, 'Previous'),
      (first + page.length < found.length || rows.cursor !== null) && h('button', { onclick: () => restart(first + DRAWN_ROWS) }, 'Next'))];
  });
  /** @param {number} start */
  function restart(start) {
    replaceQuery({ q: filter.value, id: null, cpu: null, of: null });
    turnTo(start);
  }
  const filter = filterBox('Filter by name, state or frame', query.get('q'), signal, () => restart(0));
  turnTo(query.has('id') ? null : 0);
  return { filter, content: h('div', { class: 'split layers' }, list, aside) };
}

/** @param {import('../../app.js').Context} context */
export async function show({ root, trace, params, query, signal }) {
  fill(root, loading());
  /** @type {{ layers: import('./rows.js').Layer[] }} */
  const { layers } = await get(`/v1/traces/${trace.id}/layers`, null, signal);
  if (!layers.length) return fill(root, empty('This trace has no layers'));
  const layer = params.name || (layers.find(({ available }) => available) ?? layers[0]).name;
  const known = layers.find(({ name }) => name === layer);
  const { filter, content } = known?.available ? browse({ trace, layers, layer }, query, signal) : {
    filter: null,
    content: known ? empty(`This trace has no ${layer}`, h('p', null, sentence(known.reason ?? ''))) : empty('There is no such layer'),
  };
  const narrowing = query.has('pid') ? `Only process ${query.get('pid')}.` : query.has('on') && `Only those on CPU ${query.get('on')}.`;
  fill(root,
    h('div', { class: 'toolbar' },
      h('nav', { class: 'layer-names', 'aria-label': 'Layers, from the bottom up' }, layers.map(({ name, available, reason }) => h('a', {
        class: `button ${available ? '' : 'unavailable'}`, href: layerLink(trace, name), title: reason, 'aria-current': name === layer,
      }, name === 'cpus' ? 'CPUs' : name))),
      filter,
      narrowing && [h('span', { class: 'muted' }, narrowing), h('a', { href: layerLink(trace, layer) }, 'Show all')]),
    content);
}
