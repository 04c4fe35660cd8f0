import { get } from '../../lib/api.js';
import { h } from '../../lib/dom.js';
import { ago, count, shortCount, time } from '../../lib/format.js';
import { href } from '../../lib/route.js';
import { actions, dataSize, kindName, outcomeBadge, stateBadge, tagLinks, warningsButton } from '../../lib/trace.js';

/** @typedef {import('../../lib/api.js').Trace} Trace */

/** @param {Trace} trace */
function lengthCell({ instructions, events }) {
  const [value, unit] = events === null ? [instructions, 'instr.'] : [events, 'events'];
  return h('td', { class: 'number', title: count(value) },
    value !== null && [shortCount(value), h('span', { class: 'unit' }, unit)]);
}

/**
 * @param {Trace} trace
 * @param {() => void} onDeleted
 */
function row(trace, onDeleted) {
  const expiry = trace.expiresAt && !trace.pinned ? `, expires ${time(trace.expiresAt)}` : '';
  return h('tr', { 'data-id': trace.id },
    h('td', { class: 'name' }, h('a', { href: href(`/traces/${trace.id}`), title: trace.name }, trace.name)),
    h('td', null, h('div', { class: 'badges' }, outcomeBadge(trace), stateBadge(trace), warningsButton(trace))),
    h('td', null, h('div', { class: 'badges' }, tagLinks(trace))),
    h('td', { class: 'muted' }, kindName(trace)),
    lengthCell(trace),
    h('td', { class: 'number muted' }, dataSize(trace)),
    h('td', { class: 'number muted', title: time(trace.createdAt) + expiry }, ago(trace.createdAt)),
    h('td', null, actions(trace, onDeleted)));
}

/**
 * Redraws the rows of traces as their indexing ends. It waits for one at a time, oldest first,
 * since a browser has few connections.
 * @param {Trace[]} traces
 * @param {HTMLElement[]} rows
 * @param {() => void} onDeleted
 * @param {AbortSignal} signal
 */
async function followIndexing(traces, rows, onDeleted, signal) {
  for (const [index, { id, indexing, state }] of [...traces.entries()].reverse()) {
    if (!indexing && state !== 'indexing') continue;
    const trace = await get(`/v1/traces/${id}`, { wait: true }, signal).catch(() => null);
    if (!trace) continue;
    const hadFocus = rows[index].contains(document.activeElement);
    const fresh = row(trace, onDeleted);
    rows[index].replaceWith(fresh);
    if (hadFocus) fresh.querySelector('a')?.focus();
  }
}

/**
 * @param {Trace[]} traces
 * @param {() => void} onDeleted
 * @param {AbortSignal} signal
 */
export function traceTable(traces, onDeleted, signal) {
  const rows = traces.map((trace) => row(trace, onDeleted));
  followIndexing(traces, rows, onDeleted, signal);
  return h('table', { class: 'table traces' },
    h('thead', null, h('tr', null,
      ['Name', 'Outcome', 'Tags', 'Kind'].map((label) => h('th', null, label)),
      ['Length', 'Data', 'Stored'].map((label) => h('th', { class: 'number' }, label)),
      h('th', { 'aria-label': 'Actions' }))),
    h('tbody', null, rows));
}
