// The threads of one layer, beside the details of the chosen one.
import { get } from '../../lib/api.js';
import { filterBox, loader } from '../../lib/controls.js';
import { fill, h } from '../../lib/dom.js';
import { count, plural, sentence } from '../../lib/format.js';
import { current, go, replaceQuery } from '../../lib/route.js';
import { empty, loading } from '../../lib/states.js';
import { isNamed, keyOf, layerLink } from './rows.js';
import { matches, table } from './table.js';

/**
 * @typedef {import('./rows.js').Row} Row
 * @typedef {import('./details.js').Where} Where
 */

const FETCHED_ROWS = 5000;
const DRAWN_ROWS = 500;

export const keys = [['/', 'Filter the rows'], ['↑ ↓', 'Choose a row, in the table']];

/** @param {string} layer */
const titleOf = (layer) => layer === 'cpus' ? 'CPUs' : layer;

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
   * @param {URLSearchParams} query
   */
  constructor({ trace, layer }, query) {
    this.path = `/v1/traces/${trace.id}/layers/${layer}`;
    this.query = { pid: query.get('pid'), dead: query.get('dead') };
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
      const page = await get(this.path, { ...this.query, cursor: this.cursor, limit: FETCHED_ROWS, rangeLimit: 0 }, signal);
      this.all.push(...page.threads);
      this.found.push(...page.threads.filter(this.#passes));
      for (const { pid, reason } of page.missing) {
        const isClear = pid === null || this.query.pid !== null || reason.startsWith('process ');
        this.missing.add(sentence(isClear ? reason : `process ${pid}: ${reason}`));
      }
      this.cursor = page.nextCursor;
    }
  }
}

/**
 * What stands in for a table that has no row to show.
 * @param {Where} where
 * @param {Rows} rows
 */
function absence({ trace, layer }, { all, missing, query: { pid, dead } }) {
  if (all.length) return empty('No row matches', [...missing].map((reason) => h('p', null, reason)));
  return empty(`${pid === null ? 'This trace' : `Process ${pid}`} has no ${titleOf(layer)}`,
    [...missing].map((reason) => h('p', null, reason)),
    hasEnded({ trace, layer }) && !dead && h('a', { class: 'button', href: layerLink(trace, layer, { pid, dead: true }) }, 'Show those that ended'));
}

/**
 * Whether the layer has rows that are listed only with `dead`.
 * @param {Omit<Where, 'layers'>} where
 */
const hasEnded = ({ trace, layer }) => trace.kind === 'intel-pt' && layer === 'goroutines';

/**
 * @param {Where} where
 * @param {URLSearchParams} query
 * @param {AbortSignal} signal
 */
function browse(where, query, signal) {
  const rows = new Rows(where, query);
  const list = h('div', { class: 'scroll' });
  const aside = h('div', { class: 'aside sections', 'aria-label': 'Details', role: 'region' });
  const load = loader(list, signal);
  const on = query.get('on');
  const named = () => rows.found.findIndex((row) => isNamed(where.layer, row, query));

  /** @param {number | null} start of the page, or null for the one with the row that the URL names */
  const turnTo = (start) => load(async (own) => {
    const wanted = filter.value.trim().toLowerCase();
    rows.filter((row) => (!on || String(row.on?.id) === on) && matches(where.layer, row, wanted));
    await rows.fetchUntil(() => start === null ? named() >= 0 : rows.found.length > start + DRAWN_ROWS, own);
    const first = start ?? Math.floor(Math.max(named(), 0) / DRAWN_ROWS) * DRAWN_ROWS;
    const { found } = rows;
    const page = found.slice(first, first + DRAWN_ROWS);
    aside.hidden = !page.length;
    if (!page.length) return absence(where, rows);
    const notes = [...rows.missing].map((reason) => h('p', { class: 'layer-note warn' }, reason));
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
  const filter = filterBox('Filter the rows', query.get('q'), signal, () => restart(0));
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
    content: known ? empty(`This trace has no layer of ${titleOf(layer)}`, h('p', null, sentence(known.reason ?? ''))) : empty('There is no such layer'),
  };
  /** @param {{ target: HTMLInputElement }} event */
  const onchange = ({ target }) => go(current().path, { ...Object.fromEntries(current().query), dead: target.checked || null });
  const narrowing = query.has('pid') ? `Only process ${query.get('pid')}.` : query.has('on') && `Only those on CPU ${query.get('on')}.`;
  fill(root,
    h('div', { class: 'toolbar' },
      h('nav', { class: 'layer-names', 'aria-label': 'Layers, from the bottom up' }, layers.map(({ name, available, reason }) => h('a', {
        class: `button ${available ? '' : 'unavailable'}`, href: layerLink(trace, name), title: reason, 'aria-current': name === layer,
      }, titleOf(name)))),
      filter,
      filter && hasEnded({ trace, layer }) && h('label', null, h('input', { type: 'checkbox', checked: query.get('dead') === 'true', onchange }), 'Ended too'),
      narrowing && [h('span', { class: 'muted' }, narrowing), h('a', { href: layerLink(trace, layer, { dead: query.get('dead') }) }, 'Show all')]),
    content);
}
