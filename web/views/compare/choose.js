// Picks the trace to compare with.
import { get } from '../../lib/api.js';
import { filterBox, loader } from '../../lib/controls.js';
import { fill, h } from '../../lib/dom.js';
import { ago, shortCount, time } from '../../lib/format.js';
import { href, replaceQuery } from '../../lib/route.js';
import { empty } from '../../lib/states.js';
import { outcomeBadge, tagLinks } from '../../lib/trace.js';

/** @typedef {import('../../lib/api.js').Trace} Trace */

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
 */
async function passingRuns(trace, signal) {
  /** @type {{ baselines: { trace: Trace }[] }} */
  const { baselines } = await get(`/v1/traces/${trace.id}/baselines`, null, signal);
  return baselines.map((baseline) => baseline.trace);
}

/**
 * @param {Trace} trace
 * @param {string} title
 * @param {Trace[]} traces
 */
function group(trace, title, traces) {
  if (!traces.length) return null;
  return h('section', { 'aria-label': title }, h('h3', null, title),
    h('table', { class: 'table candidates' }, h('tbody', null, traces.map((other) => h('tr', null,
      h('td', null, h('a', { href: href(`/traces/${trace.id}/compare`, { against: other.id }) }, other.name)),
      h('td', null, outcomeBadge(other)),
      h('td', null, tagLinks(other)),
      h('td', { class: 'number muted' }, `${shortCount(other.instructions)} instructions`),
      h('td', { class: 'number muted', title: time(other.createdAt) }, ago(other.createdAt)))))));
}

/**
 * @param {Trace} trace
 * @param {string} q
 * @param {AbortSignal} signal
 */
async function candidates(trace, q, signal) {
  const [found, suggested] = await Promise.all([others(trace, q, signal), q ? [] : passingRuns(trace, signal)]);
  if (!found.length && !suggested.length) {
    return q ? empty('No trace matches') : empty('There is no other trace', h('p', null, 'Record a run that passes, and come back.'));
  }
  return h('div', { class: 'sections' },
    group(trace, 'Passing runs of the same name or program', suggested),
    group(trace, q ? 'Matches' : 'Recent traces', found.filter(({ id }) => !suggested.some((other) => other.id === id))));
}

/** @param {import('../../app.js').Context} context */
export function choose({ root, trace, query, signal }) {
  const list = h('div', { class: 'scroll' });
  const load = loader(list, signal);
  const search = () => load((own) => candidates(trace, box.value.trim(), own));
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
