// Failures across builds: a row for each group of traces that failed in the same way.
import { timeAgo } from '../../lib/ago.js';
import { fill, h } from '../../lib/dom.js';
import { choiceField, feed, feedKeys, tagsField } from '../../lib/feed.js';
import { findingText } from '../../lib/finding.js';
import { count, plural } from '../../lib/format.js';
import { current, href, replaceQuery } from '../../lib/route.js';
import { empty } from '../../lib/states.js';
import { historyChart } from './history.js';

/**
 * @typedef {{ id: string, name: string, createdAt: string, commit: string | null, branch: string | null }} Run
 * @typedef {import('../../lib/finding.js').Finding & {
 *   count: number, flaky: boolean, first: Run, last: Run, lastPass: Run | null,
 *   branches: string[], branchCount: number, history: import('./history.js').History,
 * }} Group
 */

const SHOWN_BRANCHES = 3;

export const keys = feedKeys;

function filters() {
  const { query } = current();
  return { tag: query.getAll('tag'), flaky: query.get('flaky'), signature: query.get('signature') };
}

/**
 * @param {string} label
 * @param {Run} run
 */
function runLink(label, { id, createdAt, commit }) {
  return h('span', null, `${label} `, h('a', { href: href(`/traces/${id}`) }, timeAgo(createdAt)),
    commit && [' at ', h('code', { title: commit }, commit.replace(/^([0-9a-f]{8})[0-9a-f]{32,}$/, '$1'))]);
}

/** @param {Group} group */
function branchList({ branches, branchCount }) {
  const shown = branches.slice(0, SHOWN_BRANCHES);
  const more = branchCount - shown.length;
  return branchCount > 0 && h('span', null, `On ${shown.join(', ')}`, more > 0 && ` and ${count(more)} more`);
}

/** @param {Group} group */
function row(group) {
  const { signature, test, kind, flaky, first, last, lastPass } = group;
  return h('li', { 'data-signature': signature },
    h('div', { class: 'group' },
      h('h2', null, h('a', { href: href(`/traces/${last.id}`), title: 'Open the last run' }, test ?? last.name), ' ',
        h('span', { class: 'badge' }, kind), ' ',
        flaky && h('span', { class: 'badge warn', title: 'It also passed on a commit on which it failed, or was tagged as flaky' }, 'flaky')),
      findingText(group, false),
      h('div', { class: 'sightings muted' },
        h('a', { href: href('/', { tag: filters().tag, signature }) }, plural(group.count, 'trace')),
        runLink('Last seen', last),
        first.id !== last.id && runLink('First seen', first),
        lastPass && runLink('Last passed', lastPass),
        branchList(group))),
    historyChart(group.history));
}

function nothing() {
  if (String(current().query)) return empty('No failure matches', h('a', { href: href('/failures') }, 'Show all failures'));
  return empty('No failures', h('p', null, 'A run that failed appears here once it is indexed, with the others that failed in the same way.'));
}

/** @param {import('../../app.js').Context} context */
export async function show({ root, query, signal }) {
  document.title = 'Failures – tracedepot';
  const flaky = choiceField('Flakiness', { '': 'Flaky or not', true: 'Flaky', false: 'Not flaky' }, query.get('flaky'));
  flaky.addEventListener('input', () => replaceQuery({ flaky: flaky.value }));
  const fields = h('div', { class: 'toolbar failure-search', role: 'search' }, tagsField(), flaky,
    query.has('signature') && h('a', { href: href('/failures') }, 'Show all failures'));
  const body = h('ul', { class: 'groups', 'aria-label': 'Failures' });
  const { element, load } = feed({
    route: '/v1/failures', member: 'failures', noun: 'failure', filters, list: body, body, row, nothing,
    key: ({ signature }) => signature,
  }, fields, signal);
  fill(root, fields, element);
  await load();
}
