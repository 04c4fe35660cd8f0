// The divergences, of which one is shown, and the lines that ran in only one run.
import { chooseByArrows } from '../../lib/controls.js';
import { fill, h } from '../../lib/dom.js';
import { count, plural, sentence } from '../../lib/format.js';
import { current, href, replaceQuery } from '../../lib/route.js';
import { empty } from '../../lib/states.js';
import { DOUBTS, describe, functionOf, placeName } from './divergence.js';
import { firstRunLink } from './locate.js';
import { STOPS, method, pairName } from './method.js';

/**
 * @typedef {import('./run.js').Run} Run
 * @typedef {import('./view.js').Diff} Diff
 */

const MAX_DIVERGENCES = '1000';

/**
 * @param {string} title
 * @param {Run} run
 * @param {import('./divergence.js').Place[]} lines
 * @param {number} total
 * @param {string | null} caveat of the run that lacks the lines
 * @param {AbortSignal} signal
 */
function onlyIn(title, { trace }, lines, total, caveat, signal) {
  return h('section', { 'aria-label': title },
    h('h3', null, title, ' ', h('span', { class: 'badge' }, count(total))),
    caveat && h('p', { class: 'warn' }, `${sentence(caveat)}.`),
    h('ul', { class: 'only mono' }, lines.map((place) => h('li', { title: place.file },
      place.file ? firstRunLink(trace, { line: `${place.file}:${place.line}`, module: place.module }, placeName(place), signal) : place.module,
      h('span', { class: 'muted' }, place.function)))),
    total > lines.length && h('p', { class: 'muted' }, `And ${count(total - lines.length)} more.`));
}

/** @param {Diff} diff */
function noDivergence({ pairs, caveat, againstCaveat }) {
  const unfinished = pairs.find(({ stopped }) => stopped.reason !== 'both-ended');
  if (unfinished) return empty('No divergence was found before the comparison stopped', h('p', null, STOPS[unfinished.stopped.reason]));
  return empty(`The runs took the same branches${caveat || againstCaveat ? ' in what was kept' : ''}`,
    h('p', null, 'A choice made without a branch, as by cmov, is not in a trace.'));
}

/** @param {Diff} diff */
function moreLink({ pairs }) {
  const { path, query } = current();
  if (query.get('limit') === MAX_DIVERGENCES || !pairs.some(({ stopped }) => stopped.reason === 'limit')) return null;
  query.set('limit', MAX_DIVERGENCES);
  return h('a', { class: 'button', href: href(path, query) }, 'List more');
}

/**
 * @param {Diff} diff
 * @param {Run[]} runs
 * @param {number} chosen from 1
 * @param {AbortSignal} signal
 */
export function result(diff, runs, chosen, signal) {
  const { divergences, pairs } = diff;
  const detail = h('div');
  let shown = new AbortController();
  const buttons = divergences.map((each, at) => h('button', { onclick: () => select(at) },
    h('span', { class: 'muted' }, at + 1),
    h('span', null, h('span', null, functionOf(each)), ' ', h('span', { class: 'muted' }, placeName(each))),
    each.doubt && h('span', { class: 'badge warn', title: DOUBTS[each.doubt] }, 'doubtful'),
    each.count > 1 && h('span', { class: 'badge', title: 'How often the runs parted here' }, `${count(each.count)}×`)));
  /** @param {number} at */
  function select(at) {
    buttons.forEach((button, own) => { button.ariaCurrent = own === at ? 'true' : null; });
    replaceQuery({ n: at ? at + 1 : null });
    shown.abort();
    shown = new AbortController();
    fill(detail, describe(diff, at, runs, AbortSignal.any([signal, shown.signal])));
    detail.parentElement?.scrollTo(0, 0);
  }
  const list = h('div', { class: 'divergences' }, divergences.map(({ pair }, at) => [
    pairs.length > 1 && divergences[at - 1]?.pair !== pair && h('h4', null, pairName(pairs[pair], runs)),
    buttons[at],
  ]));
  chooseByArrows(list, 'button');
  if (divergences.length) select(divergences[chosen - 1] ? chosen - 1 : 0);
  else fill(detail, noDivergence(diff));
  return h('div', { class: 'compare' },
    divergences.length > 0 && h('nav', { 'aria-label': 'Divergences' }, h('h3', null, plural(divergences.length, 'divergence')), list, moreLink(diff)),
    h('div', { class: 'findings' }, detail,
      h('div', { class: 'sections runs' },
        onlyIn(diff.againstCaveat ? 'Lines of this run that are not in what was kept of the other' : 'Lines that ran only in this run',
          runs[0], diff.onlyHere, diff.onlyHereTotal, diff.againstCaveat, signal),
        onlyIn(diff.caveat ? 'Lines of the other run that are not in what was kept of this one' : 'Lines that ran only in the other',
          runs[1], diff.onlyThere, diff.onlyThereTotal, diff.caveat, signal)),
      h('div', { class: 'sections' }, method(diff, runs))));
}
