import { timeAgo } from '../../lib/ago.js';
import { h } from '../../lib/dom.js';
import { findingText } from '../../lib/finding.js';
import { count, shortCount, time } from '../../lib/format.js';
import { href } from '../../lib/route.js';
import { actions, dataSize, kindName, outcomeBadge, stateBadge, tagLinks, warningsButton } from '../../lib/trace.js';

/** @typedef {import('../../lib/api.js').Trace} Trace */

/** @param {Trace} trace */
function lengthCell({ instructions, events }) {
  const [value, unit] = events === null ? [instructions, 'instr.'] : [events, 'events'];
  return h('td', { class: 'length number', title: count(value) },
    value !== null && [shortCount(value), h('span', { class: 'unit' }, unit)]);
}

/**
 * @param {Trace} trace
 * @param {(tag: string) => string} tagTarget
 * @param {() => void} onChanged
 */
export function traceRow(trace, tagTarget, onChanged) {
  const { id, name, firstFailure, createdAt, expiresAt, pinned } = trace;
  const expiry = expiresAt && !pinned ? `, expires ${time(expiresAt)}` : '';
  const found = firstFailure && findingText(firstFailure, true);
  return h('tr', { 'data-id': id },
    h('td', { class: 'name' }, h('a', { href: href(`/traces/${id}`) }, name)),
    h('td', { class: 'outcome' }, h('div', { class: 'badges' }, outcomeBadge(trace), stateBadge(trace), warningsButton(trace))),
    h('td', { class: 'tags' }, h('div', { class: 'badges' }, tagLinks(trace, tagTarget))),
    h('td', { class: 'kind muted' }, kindName(trace)),
    lengthCell(trace),
    h('td', { class: 'data number muted' }, dataSize(trace)),
    h('td', { class: 'stored number muted' }, timeAgo(createdAt, time(createdAt) + expiry)),
    h('td', { class: 'buttons' }, actions(trace, onChanged, onChanged)),
    found && h('td', { class: 'found' }, found));
}

/** @param {HTMLElement} body */
export function traceTable(body) {
  return h('table', { class: 'table traces' },
    h('thead', null, h('tr', null,
      ['Name', 'Outcome', 'Tags', 'Kind'].map((label) => h('th', { class: label.toLowerCase() }, label)),
      ['Length', 'Data', 'Stored'].map((label) => h('th', { class: `${label.toLowerCase()} number` }, label)),
      h('th', { 'aria-label': 'Actions' }))),
    body);
}
