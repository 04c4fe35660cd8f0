// Picks the trace to compare with.
import { get } from '../../lib/api.js';
import { filterBox, loader } from '../../lib/controls.js';
import { fill, h } from '../../lib/dom.js';
import { ago, shortCount, time } from '../../lib/format.js';
import { href, replaceQuery } from '../../lib/route.js';
import { empty } from '../../lib/states.js';
import { outcomeBadge, tagLinks } from '../../lib/trace.js';

/**
 * @typedef {import('../../lib/api.js').Trace} Trace
 * @typedef {{ trace: Trace, likeness?: string, chosen?: boolean }} Candidate
 */

/** @type {Record<string, string>} */
const LIKENESSES = { 'name-and-command': 'same name and command', name: 'same name', command: 'same command' };

const LISTED = 200;

/**
 * Newest first.
 * @param {Trace} trace
 * @param {string} q
 * @param {AbortSignal} signal
 */
async function others(trace, q, signal) {
  /** @type {{ traces: Trace[] }} */
  const { traces } = await get('/v1/traces', { q, state: 'ready', limit: LISTED }, signal);
  return traces.filter(({ id, kind }) => id !== trace.id && kind === 'intel-pt');
}

/**
 * The best first.
 * @param {Trace} trace
 * @param {AbortSignal} signal
 * @returns {Promise<Candidate[]>}
 */
export async function baselinesOf(trace, signal) {
  return (await get(`/v1/traces/${trace.id}/baselines`, null, signal)).baselines;
}

/**
 * @param {Trace} trace
 * @param {string} title
 * @param {Candidate[]} rows
 */
function group(trace, title, rows) {
  if (!rows.length) return null;
  return h('section', { 'aria-label': title }, h('h3', null, title),
    h('ul', { class: 'card candidates' }, rows.map(({ trace: other, likeness, chosen }) => h('li', null,
      h('a', { href: href(`/traces/${trace.id}/compare`, { against: other.id }) }, other.name),
      outcomeBadge(other),
      chosen && h('span', { class: 'badge accent' }, 'used by the explanation'),
      tagLinks(other),
      h('span', { class: 'muted', title: time(other.createdAt) },
        [likeness && LIKENESSES[likeness], `${shortCount(other.instructions)} instructions`, ago(other.createdAt)].filter(Boolean).join(' · '))))));
}

/**
 * @param {Trace} trace
 * @param {Candidate[]} baselines
 * @param {string} q
 * @param {AbortSignal} signal
 */
async function candidates(trace, baselines, q, signal) {
  const found = await others(trace, q, signal);
  const suggested = q ? [] : baselines;
  if (!found.length && !suggested.length) {
    return q ? empty('No trace matches') : empty('There is no other trace', h('p', null, 'Record a run that passes, and come back.'));
  }
  const rest = found.filter(({ id }) => !suggested.some((baseline) => baseline.trace.id === id));
  return h('div', { class: 'sections' },
    group(trace, 'Baselines, the best first', suggested),
    group(trace, q ? 'Matches' : 'Recent traces', rest.map((other) => ({ trace: other }))));
}

/**
 * @param {import('../../app.js').Context} context
 * @param {Candidate[]} baselines
 */
export function choose({ root, trace, query, signal }, baselines) {
  const list = h('div', { class: 'scroll' });
  const load = loader(list, signal);
  const search = () => load((own) => candidates(trace, baselines, box.value.trim(), own));
  const box = filterBox('Search by name, tag or id', query.get('q'), signal, () => {
    replaceQuery({ q: box.value });
    search();
  });
  fill(root,
    h('div', { class: 'toolbar' }, box,
      h('span', { class: 'muted' }, 'Choose another run, to see the branches at which the two went different ways.')),
    list);
  return search();
}
