// Where two runs went different ways.
import { get } from '../../lib/api.js';
import { fill, h } from '../../lib/dom.js';
import { ago, time } from '../../lib/format.js';
import { go, href, replaceQuery } from '../../lib/route.js';
import { failure, loading } from '../../lib/states.js';
import { outcomeBadge, tagLinks } from '../../lib/trace.js';
import { baselinesOf, choose } from './choose.js';
import { result } from './result.js';
import { openRun } from './run.js';
import { readScope, scopeForm, swapped } from './scope.js';

/**
 * @typedef {import('./divergence.js').Place} Place
 * @typedef {object} Diff
 * @property {string | null} comparedBy
 * @property {import('./method.js').Pair[]} pairs
 * @property {number} unpairedHere
 * @property {number} unpairedThere
 * @property {import('./divergence.js').Divergence[]} divergences
 * @property {Place[]} onlyHere
 * @property {Place[]} onlyThere
 * @property {number} onlyHereTotal
 * @property {number} onlyThereTotal
 * @property {string | null} caveat
 * @property {string | null} againstCaveat
 */

export const keys = [['↑ ↓', 'Choose a divergence, in their list']];

/**
 * @param {{ id: string }} trace
 * @param {string} text
 */
const chooserLink = ({ id }, text) => h('a', { class: 'button', href: href(`/traces/${id}/compare`, { choose: 1 }) }, text);

/**
 * @param {import('./run.js').Run[]} runs
 * @param {import('./scope.js').Scope} scope
 * @param {AbortSignal} signal
 */
function toolbars(runs, scope, signal) {
  const [{ trace }, { trace: other }] = runs;
  const form = scopeForm(runs, scope, (chosen) => go(`/traces/${trace.id}/compare`, { against: other.id, ...chosen }), signal);
  form.hidden = !Object.values(scope).flat().length;
  const toggle = h('button', { 'aria-expanded': !form.hidden }, 'Threads and code');
  toggle.addEventListener('click', () => {
    form.hidden = !form.hidden;
    toggle.ariaExpanded = String(!form.hidden);
  });
  return [
    h('div', { class: 'toolbar against' },
      h('span', { class: 'muted' }, 'Compared with'),
      h('a', { href: href(`/traces/${other.id}`) }, other.name),
      outcomeBadge(other),
      tagLinks({ ...other, tags: Object.fromEntries(Object.entries(other.tags).filter(([key]) => ['branch', 'commit'].includes(key))) }),
      h('time', { class: 'muted', title: time(other.createdAt) }, ago(other.createdAt)),
      h('span', { class: 'spacer' }),
      h('span', { class: 'buttons' },
        chooserLink(trace, 'Change'),
        h('a', { class: 'button', href: href(`/traces/${other.id}/compare`, { against: trace.id, ...swapped(scope) }) }, 'Swap'),
        toggle)),
    form,
  ];
}

/**
 * @param {import('../../app.js').Context} context
 * @param {string} against
 */
async function compare(context, against) {
  const { root, trace, query, signal } = context;
  const scope = readScope(query);
  /** @type {HTMLElement[]} */
  let bars = [h('div', { class: 'toolbar' }, chooserLink(trace, 'Choose another trace'))];
  try {
    const other = await get(`/v1/traces/${encodeURIComponent(against)}`, { wait: true }, signal);
    const runs = await Promise.all([openRun(trace, other.id, signal), openRun(other, trace.id, signal)]);
    const waiting = loading('Following both runs…');
    bars = toolbars(runs, scope, signal);
    fill(root, bars, waiting);
    const diff = await get(`/v1/traces/${trace.id}/diff`, { against, ...scope, limit: query.get('limit') }, signal);
    waiting.replaceWith(result(diff, runs, Number(query.get('n')), signal));
  } catch (error) {
    fill(root, bars, failure(error, () => compare(context, against)));
  }
}

/** @param {import('../../app.js').Context} context */
export async function show(context) {
  const { root, trace, query, signal } = context;
  fill(root, loading());
  const given = query.get('against');
  if (given) return compare(context, given);
  const baselines = await baselinesOf(trace, signal);
  if (!baselines.length || query.has('choose') || query.has('q')) return choose(context, baselines);
  replaceQuery({ against: baselines[0].trace.id });
  return compare(context, baselines[0].trace.id);
}
