// What failed, and which lines most likely caused it.
import { get } from '../../lib/api.js';
import { fill, h } from '../../lib/dom.js';
import { ago, count, plural, sentence, time } from '../../lib/format.js';
import { projectRoot } from '../../lib/places.js';
import { href } from '../../lib/route.js';
import { empty, loading } from '../../lib/states.js';
import { firstFailure, kindText, messageBox, otherFailures } from './failures.js';
import { suspectList } from './suspects.js';

/**
 * @typedef {import('../../lib/api.js').Trace} Trace
 * @typedef {{ trace: Trace, root: string | null, signal: AbortSignal }} Page
 * @typedef {{ code: string, detail: string }} Remark
 * @typedef {{ id: string | null, branch: string | null, commit: string | null }} Baseline
 * @typedef {object} Explanation
 * @property {string} outcome
 * @property {{ framework: string | null, total: number, failed: number }} tests
 * @property {number} failureCount
 * @property {import('./failures.js').Failure[]} failures
 * @property {import('./suspects.js').Suspect[]} suspects
 * @property {Baseline[]} baselineRuns
 * @property {Remark[]} notes
 */

const COMMIT_DIGITS = 8;

/**
 * How often other runs failed in the same way. It comes later, and the page is whole without it.
 * @param {Page} page
 */
function recurrence({ trace, signal }) {
  const element = h('span', { hidden: true });
  const signature = trace.firstFailure?.signature;
  if (!signature) return null;
  get('/v1/failures', { signature }, signal).then(({ failures: [group] }) => {
    if (!group || (group.count < 2 && !group.flaky)) return;
    fill(element,
      h('a', { href: href('/failures', { signature }), title: `First seen ${time(group.firstSeen)}` },
        `seen in ${plural(group.count, 'run')}, first ${ago(group.firstSeen)}`),
      group.flaky && [' ', h('span', { class: 'badge warn', title: 'It has both passed and failed on one commit' }, 'flaky')]);
    element.hidden = false;
  }, () => element.remove());
  return element;
}

/**
 * @param {Page} page
 * @param {Explanation} explanation
 */
function headline(page, { failures: [failure], tests }) {
  const { test, message } = failure;
  return h('header', { class: 'headline' },
    h('span', { class: 'cross', role: 'img', 'aria-label': 'Failed' }),
    h('h2', { class: test ? 'test' : null }, test ?? kindText(failure)),
    h('p', { class: 'about' },
      test && h('span', { class: 'bad' }, kindText(failure)),
      tests.framework && tests.failed > 0 && tests.total > 1 && h('span', null, `${count(tests.failed)} of ${plural(tests.total, 'test')} failed`),
      tests.framework && h('span', null, tests.framework),
      recurrence(page)),
    messageBox(message));
}

/**
 * @param {Trace} trace
 * @param {Baseline} baseline
 */
function baselineRow(trace, { id, branch, commit }) {
  return h('li', null,
    h('span', null,
      id ? h('a', { class: 'mono', href: href(`/traces/${id}`) }, id) : 'Another token’s run',
      branch && [' of ', h('strong', null, branch)],
      commit && [' at ', h('code', { title: commit }, commit.slice(0, COMMIT_DIGITS))]),
    id && h('a', { class: 'button', href: href(`/traces/${trace.id}/compare`, { against: id }) }, 'Compare'));
}

/**
 * @param {Trace} trace
 * @param {Baseline[]} runs
 */
function baselines(trace, runs) {
  return runs.length > 0 && h('section', { 'aria-label': 'Baselines' },
    h('h3', null, `Compared with ${runs.length > 1 ? `${runs.length} passing runs` : 'a passing run'}`),
    h('ul', { class: 'card baselines' }, runs.map((run) => baselineRow(trace, run))));
}

/** @param {import('../../app.js').Context} context */
export async function show({ root, trace, query, signal }) {
  fill(root, loading('Looking for the cause…'));
  /** @type {[Explanation, string | null]} */
  const [explanation, folder] = await Promise.all([
    get(`/v1/traces/${trace.id}/explanation`, { against: query.getAll('against'), wait: true }, signal),
    projectRoot(trace, signal),
  ]);
  const { failures, failureCount, suspects } = explanation;
  if (!failures.length) {
    return fill(root, empty(explanation.outcome === 'passed' ? 'The run passed' : 'No failure was found',
      explanation.notes.map(({ detail }) => h('p', null, sentence(detail))),
      h('a', { href: href(`/traces/${trace.id}`, { at: -1 }) }, 'Open the timeline at its end')));
  }
  const page = { trace, root: folder, signal };
  fill(root, h('div', { class: 'explanation' },
    headline(page, explanation),
    h('div', { class: 'what' }, firstFailure(page, failures[0])),
    h('div', { class: 'why' }, suspectList(page, suspects, explanation.notes)),
    h('div', { class: 'rest' }, otherFailures(page, failures, failureCount), baselines(trace, explanation.baselineRuns))));
}
