// One branch that went two ways.
import { callerList } from '../../lib/callers.js';
import { h } from '../../lib/dom.js';
import { count, fileLine } from '../../lib/format.js';
import { nameOf } from '../../lib/places.js';
import { side } from './side.js';

/**
 * @typedef {import('../../lib/frames.js').Frame} Frame
 * @typedef {{ module: string, function: string | null, file: string | null, line: number | null }} Place
 * @typedef {Place & { pair: number, tid: number, againstTid: number, index: number, againstIndex: number, count: number,
 *   doubt: string | null, frame: number, depth: number, stack: Frame[], againstPlace: Frame }} Divergence
 */

/** @type {Record<string, string>} */
export const DOUBTS = {
  optimiser: 'The builds order this function’s branches differently, so another branch may have decided.',
  round: 'After a gap or a start in mid-run, the runs may have been in different rounds of a loop.',
};

/** @param {Place} place */
export const placeName = (place) => fileLine(place) || place.module;

/**
 * The one that its line is in, which may be inlined.
 * @param {Divergence} divergence
 */
export const functionOf = (divergence) => nameOf(divergence.stack[divergence.frame]);

/**
 * @param {import('./view.js').Diff} diff
 * @param {number} at the divergence's place
 * @param {import('./run.js').Run[]} runs
 * @param {AbortSignal} signal
 */
export function describe({ divergences, pairs }, at, [here, there], signal) {
  const divergence = divergences[at];
  const { stack, frame, depth, tid, index, againstTid, againstIndex, againstPlace, doubt, pair } = divergence;
  const isFirst = divergences[at - 1]?.pair !== pair;
  const callers = callerList(here.trace, { ...divergence, stackComplete: depth === stack.length }, here.root);
  return h('div', { class: 'sections divergence' },
    h('header', null,
      h('p', { class: 'muted' }, !isFirst ? `Divergence ${at + 1}, which may follow from an earlier one`
        : `${pairs.length > 1 ? 'This pair' : 'The runs'} first went different ways at`),
      h('h2', null, divergence.file && [placeName(divergence), h('span', { class: 'muted' }, ' in ')], functionOf(divergence)),
      divergence.count > 1 && h('p', { class: 'muted' }, `They parted here ${count(divergence.count)} times. This is the first.`),
      doubt && h('p', { class: 'warn' }, DOUBTS[doubt])),
    h('div', { class: 'runs' },
      side('This run', here, { ...stack[frame], tid, index }, pairs[pair].goroutine, signal),
      side('The other run', there, { ...againstPlace, tid: againstTid, index: againstIndex }, pairs[pair].againstGoroutine, signal)),
    callers && h('section', { class: 'card', 'aria-label': 'Stack in this run' }, callers));
}
