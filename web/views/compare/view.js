// Where two runs went different ways.
import { get } from '../../lib/api.js';
import { chooseByArrows } from '../../lib/controls.js';
import { fill, h } from '../../lib/dom.js';
import { count, plural, sentence } from '../../lib/format.js';
import { firstRunLink } from '../../lib/locate.js';
import { go, href, replaceQuery } from '../../lib/route.js';
import { empty, failure, loading } from '../../lib/states.js';
import { outcomeBadge } from '../../lib/trace.js';
import { choose } from './choose.js';
import { describe, functionOf, placeName, timelineLink } from './divergence.js';

/**
 * @typedef {import('./divergence.js').Run} Run
 * @typedef {import('./divergence.js').Place} Place
 * @typedef {object} Diff
 * @property {number} tid
 * @property {number} againstTid
 * @property {string | null} comparedBy
 * @property {object[]} pairs
 * @property {{ reason: string, tid: number, againstTid: number, index: number, againstIndex: number, certain: boolean }} stopped
 * @property {number} unpairedCalls
 * @property {import('./divergence.js').Divergence[]} divergences
 * @property {Place[]} onlyHere
 * @property {Place[]} onlyThere
 * @property {number} onlyHereTotal
 * @property {number} onlyThereTotal
 * @property {string | null} caveat
 * @property {string | null} againstCaveat
 */

/** @type {Record<string, string>} */
const METHODS = {
  address: 'Both runs are of the same build, so every branch was compared.',
  line: 'The builds differ, so functions whose code changed were compared by line.',
  function: 'The builds differ and one has no line information, so functions whose code changed were compared by their calls.',
};

/** @type {Record<string, string>} */
const STOPS = {
  'both-ended': 'Both threads were followed to their ends.',
  'ended-here': 'The comparison stopped where this run ended; the other went on.',
  'ended-there': 'The comparison stopped where the other run ended; this one went on.',
  gap: 'The comparison stopped where one trace lost packets or switched stacks. To go on, start both at the same point after it.',
  unaligned: 'The traces begin, or go on after a gap, at different places, and no place was found from which both go alike. Start both at the same point, such as an entry of one function.',
  'no-code': 'One thread ran none of the compared code. Choose other threads or modules.',
  limit: 'There are more divergences than are listed.',
  'too-long': 'The comparison stopped at its limit of instructions. Start both runs later to go on.',
};

/** Each parameter of the diff that can be set: its label, and what its absence means. */
const OPTIONS = {
  tid: ['Thread', 'all'],
  start: ['from', '0'],
  againstTid: ['Other thread', 'paired'],
  againstStart: ['from', '0'],
  module: ['Module', 'own code'],
};

export const keys = [['↑ ↓', 'Choose a divergence, in their list']];

/**
 * @param {Run[]} runs
 * @param {Record<string, string | null>} options
 */
function toolbar([here, there], options) {
  const path = `/traces/${here.trace.id}/compare`;
  const { tid, start, againstTid, againstStart, module } = options;
  const swapped = { against: here.trace.id, tid: againstTid, start: againstStart, againstTid: tid, againstStart: start, module };
  const inputs = Object.entries(OPTIONS).map(([name, [, placeholder]]) =>
    h('input', { name, placeholder, value: options[name], size: name === 'module' ? 16 : 7 }));
  /** @param {Event} event */
  const onsubmit = (event) => {
    event.preventDefault();
    go(path, { against: there.trace.id, ...Object.fromEntries(inputs.map(({ name, value }) => [name, value.trim()])) });
  };
  const form = h('form', { class: 'toolbar', hidden: !Object.values(options).some(Boolean), onsubmit },
    Object.values(OPTIONS).map(([label], at) => h('label', null, label, inputs[at])), h('button', null, 'Compare'));
  const toggle = h('button', { 'aria-expanded': !form.hidden }, 'Threads and modules');
  toggle.addEventListener('click', () => {
    form.hidden = !form.hidden;
    toggle.ariaExpanded = String(!form.hidden);
  });
  return [
    h('div', { class: 'toolbar' },
      h('span', { class: 'muted' }, 'Compared with'),
      h('a', { href: href(`/traces/${there.trace.id}`) }, there.trace.name),
      outcomeBadge(there.trace),
      h('a', { class: 'button', href: href(path) }, 'Change'),
      h('a', { class: 'button', href: href(`/traces/${there.trace.id}/compare`, swapped) }, 'Swap'),
      h('span', { class: 'spacer' }),
      toggle),
    form,
  ];
}

/**
 * @param {string} title
 * @param {Run} run
 * @param {Place[]} lines
 * @param {number} total
 * @param {string | null} caveat of the run that lacks the lines
 * @param {AbortSignal} signal
 */
function onlyIn(title, { trace }, lines, total, caveat, signal) {
  return h('section', { 'aria-label': title },
    h('h3', null, title, ' ', h('span', { class: 'badge' }, count(total))),
    caveat && h('p', { class: 'warn' }, `${sentence(caveat)}.`),
    h('ul', { class: 'only mono' }, lines.map((place) => h('li', { title: place.file },
      place.file ? firstRunLink(trace, '', { line: `${place.file}:${place.line}`, module: place.module }, placeName(place), signal) : place.module,
      h('span', { class: 'muted' }, place.function)))),
    total > lines.length && h('p', { class: 'muted' }, `And ${count(total - lines.length)} more.`));
}

/**
 * @param {Run[]} runs
 * @param {{ tid: number, againstTid: number }} threads
 */
const onThreads = ([here, there], { tid, againstTid }) => [{ ...here, tid: String(tid) }, { ...there, tid: String(againstTid) }];

/**
 * @param {Diff} diff
 * @param {Run[]} runs
 */
function method({ comparedBy, stopped, unpairedCalls, pairs }, runs) {
  const [here, there] = onThreads(runs, stopped);
  return h('section', { class: 'method' }, h('h3', null, 'How they were compared'),
    comparedBy && h('p', null, METHODS[comparedBy]),
    pairs.length > 1 && h('p', null, `${count(pairs.length)} pairs of threads or goroutines were compared. Of the first pair:`),
    h('p', null, STOPS[stopped.reason] ?? `The comparison stopped: ${stopped.reason}.`),
    !stopped.certain && h('p', { class: 'warn' }, 'After a gap or a lost start, the runs may have been in different rounds of a loop.'),
    h('p', null, 'It reached instruction ', h('a', { href: timelineLink(here, stopped.index) }, count(stopped.index)),
      ' here and ', h('a', { href: timelineLink(there, stopped.againstIndex) }, count(stopped.againstIndex)), ' there.'),
    unpairedCalls > 0 && h('p', null, `It passed over ${plural(unpairedCalls, 'call')} of callbacks, signal handlers or edited lines that only one run had.`));
}

/**
 * @param {Diff} diff
 * @param {Run[]} runs
 * @param {number} chosen from 1
 * @param {AbortSignal} signal
 */
function result(diff, runs, chosen, signal) {
  const { divergences, stopped } = diff;
  const detail = h('div');
  let shown = new AbortController();
  const buttons = divergences.map((each, at) => h('button', { onclick: () => select(at) },
    h('span', { class: 'muted' }, at + 1), placeName(each), h('span', { class: 'muted' }, functionOf(each))));
  /** @param {number} at */
  function select(at) {
    buttons.forEach((button, own) => { button.ariaCurrent = own === at ? 'true' : null; });
    replaceQuery({ n: at ? at + 1 : null });
    shown.abort();
    shown = new AbortController();
    fill(detail, describe(divergences[at], at + 1, onThreads(runs, divergences[at]), AbortSignal.any([signal, shown.signal])));
  }
  const list = h('div', { class: 'divergences' }, buttons);
  chooseByArrows(list, 'button');
  if (divergences.length) select(divergences[chosen - 1] ? chosen - 1 : 0);
  else if (stopped.reason === 'both-ended') fill(detail, empty(diff.caveat || diff.againstCaveat ? 'The runs took the same branches in what was kept' : 'The runs took the same branches',
    h('p', null, 'A choice made without a branch, as by cmov, is not in a trace.')));
  else fill(detail, empty('No divergence was found before the comparison stopped', h('p', null, STOPS[stopped.reason])));
  return h('div', { class: 'split compare' },
    h('div', { class: 'scroll' }, detail,
      h('div', { class: 'sections runs' },
        onlyIn(diff.againstCaveat ? 'Lines of this run that are not in what was kept of the other' : 'Lines that ran only in this run',
          runs[0], diff.onlyHere, diff.onlyHereTotal, diff.againstCaveat, signal),
        onlyIn(diff.caveat ? 'Lines of the other run that are not in what was kept of this one' : 'Lines that ran only in the other',
          runs[1], diff.onlyThere, diff.onlyThereTotal, diff.caveat, signal))),
    h('div', { class: 'aside sections' },
      h('section', null, h('h3', null, plural(divergences.length, 'divergence')), list),
      method(diff, runs)));
}

/** @param {import('../../app.js').Context} context */
export async function show(context) {
  const { root, trace, query, signal } = context;
  const against = query.get('against');
  if (!against) return choose(context);
  const options = Object.fromEntries(Object.keys(OPTIONS).map((name) => [name, query.get(name)]));
  /** @type {HTMLElement[]} */
  let bars = [h('div', { class: 'toolbar' }, h('a', { class: 'button', href: href(`/traces/${trace.id}/compare`) }, 'Choose another trace'))];
  try {
    const other = await get(`/v1/traces/${encodeURIComponent(against)}`, null, signal);
    const runs = [{ trace, tid: options.tid || 'main' }, { trace: other, tid: options.againstTid || 'main' }];
    bars = toolbar(runs, options);
    fill(root, bars, loading('Following both runs…'));
    const diff = await get(`/v1/traces/${trace.id}/diff`, { against, ...options }, signal);
    fill(root, bars, result(diff, runs, Number(query.get('n')), signal));
  } catch (error) {
    fill(root, bars, failure(error, () => show(context)));
  }
}
