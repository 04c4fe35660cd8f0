// A page of a layer's rows, and what the filter sees of each.
import { chooseByArrows, loader } from '../../lib/controls.js';
import { fill, h } from '../../lib/dom.js';
import { count, fileLine } from '../../lib/format.js';
import { current, replaceQuery } from '../../lib/route.js';
import { empty } from '../../lib/states.js';
import { details } from './details.js';
import { isNamed, keyOf, label, onLink, stateBadge, stateText } from './rows.js';

/** @typedef {import('./rows.js').Row} Row */

// The scheduler's and Go's own frames, which look the same whoever sleeps.
const PARKING = /^(_*schedule|runtime\.)/;

/** @param {Row} row */
function whereabouts({ frames, commandLine, executable }) {
  const frame = frames.find(({ own }) => own) ?? frames.find((each) => !PARKING.test(each.function ?? '')) ?? frames[0];
  return commandLine?.join(' ') ?? executable ?? [frame?.function, frame && fileLine(frame)].filter(Boolean).join(' ');
}

/**
 * Looks in all that the table shows of a row, and in its stack.
 * @param {string} layer
 * @param {Row} row
 * @param {string} wanted in lower case
 */
export function matches(layer, row, wanted) {
  const { id, name, pid, on, waitReason, executable, frames } = row;
  return [label(layer, id), name, stateText(row), pid, on && label(on.layer, on.id), whereabouts(row), waitReason, executable,
    ...frames.map((frame) => frame.function)].join('\n').toLowerCase().includes(wanted);
}

/**
 * Those that no row has anything for are left out.
 * @param {import('./details.js').Where} where
 * @param {Row[]} rows
 */
function columns({ trace, layer }, rows) {
  /** @type {[string, string, (row: Row) => import('../../lib/dom.js').Child][]} Each one's heading, class and content. */
  const all = [
    ['Id', 'number', (row) => row.id],
    ['Name', 'name', (row) => h('button', { class: 'row-name', title: row.name }, row.name ?? label(layer, row.id))],
    ['State', '', stateBadge],
    ['PID', 'number minor', (row) => layer === 'processes' ? null : row.pid],
    ['On', 'minor', (row) => onLink(trace, row)],
    ['Instructions', 'number', ({ instructions }) => instructions === undefined ? null : count(instructions)],
    [layer === 'processes' ? 'Command' : 'In', 'rest', (row) => whereabouts(row) || null],
  ];
  return all.filter(([, , content]) => rows.some((row) => content(row) !== null));
}

/**
 * @param {import('./details.js').Where} where
 * @param {Row[]} rows
 * @param {HTMLElement} aside gets the details of the chosen one
 * @param {AbortSignal} signal
 */
export function table(where, rows, aside, signal) {
  const { layer } = where;
  const describe = loader(aside, signal);
  const shown = columns(where, rows);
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
  }, shown.map(([, classes, content]) => h('td', { class: classes }, content(row)))));

  const { query } = current();
  const chosen = rows.findIndex((row) => query.has('id') ? isNamed(layer, row, query) : row.state === 'crashed');
  if (chosen < 0 && query.has('id')) fill(aside, empty('Choose a row', h('p', null, `None of these has the id ${query.get('id')}.`)));
  else choose(Math.max(chosen, 0));
  requestAnimationFrame(() => lines[chosen]?.scrollIntoView({ block: 'center' }));

  const head = h('tr', null, shown.map(([heading, classes]) => h('th', { class: classes }, heading)));
  const element = h('table', { class: 'table layer' }, h('thead', null, head), h('tbody', null, lines));
  chooseByArrows(element, '.row-name');
  return element;
}
