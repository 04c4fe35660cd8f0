// Which threads were compared, how, and how far.
import { h } from '../../lib/dom.js';
import { count, plural } from '../../lib/format.js';
import { momentLink } from '../../lib/places.js';
import { DOUBTS } from './divergence.js';

/**
 * @typedef {import('./run.js').Run} Run
 * @typedef {object} Pair
 * @property {number} tid
 * @property {number} againstTid
 * @property {number | null} goroutine
 * @property {number | null} againstGoroutine
 * @property {{ reason: string, tid: number, againstTid: number, index: number, againstIndex: number, certain: boolean }} stopped
 * @property {number} unpairedCalls
 */

const PAIRS_SHOWN = 4;

/** @type {Record<string, string>} */
const METHODS = {
  address: 'Both runs are of the same build, so every branch was compared.',
  line: 'The builds differ, so functions whose code changed were compared by line.',
  function: 'The builds differ and one has no line information, so functions whose code changed were compared by their calls.',
};

/** @type {Record<string, string>} */
export const STOPS = {
  'both-ended': 'The comparison followed both to their ends.',
  'ended-here': 'The comparison stopped where this run ended; the other went on.',
  'ended-there': 'The comparison stopped where the other run ended; this one went on.',
  gap: 'The comparison stopped where one trace lost packets or switched stacks. To go on, name a later function under “Threads and code”.',
  unaligned: 'The traces begin, or go on after a gap, at different places. Name a function that both enter under “Threads and code”.',
  'no-code': 'One of them ran none of the compared code. Choose again under “Threads and code”.',
  limit: 'There are more divergences than are listed.',
  'too-long': 'The comparison stopped at its limit of instructions. To go on, name a later function under “Threads and code”.',
};

/**
 * @param {Pair} pair
 * @param {Run[]} runs
 */
export function pairName({ tid, againstTid, goroutine, againstGoroutine }, [here, there]) {
  return `${here.threadName(tid, goroutine)} with ${there.threadName(againstTid, againstGoroutine)}`;
}

/**
 * @param {Pair} pair
 * @param {Run[]} runs
 */
function pairRow(pair, runs) {
  const { stopped: { reason, certain, tid, index, againstTid, againstIndex }, unpairedCalls } = pair;
  return h('li', null, h('strong', null, pairName(pair, runs)),
    h('p', null, STOPS[reason], ' It reached instruction ', h('a', { href: momentLink(runs[0].trace, { tid, index }) }, count(index)), ' here and ',
      h('a', { href: momentLink(runs[1].trace, { tid: againstTid, index: againstIndex }) }, count(againstIndex)), ' there.',
      unpairedCalls > 0 && ` It passed over ${plural(unpairedCalls, 'call')} of callbacks, signal handlers or edited lines that only one run had.`),
    !certain && h('p', { class: 'warn' }, DOUBTS.round));
}

/**
 * @param {import('./view.js').Diff} diff
 * @param {Run[]} runs
 */
export function method({ comparedBy, pairs, unpairedHere, unpairedThere }, runs) {
  const rows = pairs.map((pair) => pairRow(pair, runs));
  const noun = pairs[0].goroutine ? 'goroutine' : 'thread';
  const unpaired = [unpairedHere && `${plural(unpairedHere, noun)} of this run`, unpairedThere && `${plural(unpairedThere, noun)} of the other run`];
  return h('section', { class: 'method', 'aria-label': 'How they were compared' }, h('h3', null, 'How they were compared'),
    comparedBy && h('p', null, METHODS[comparedBy]),
    unpaired.some(Boolean) && h('p', { class: 'warn' }, `${unpaired.filter(Boolean).join(' and ')} had no counterpart.`),
    h('ul', null, rows.slice(0, PAIRS_SHOWN)),
    rows.length > PAIRS_SHOWN && h('details', null, h('summary', null, plural(rows.length - PAIRS_SHOWN, 'more pair')), h('ul', null, rows.slice(PAIRS_SHOWN))));
}
