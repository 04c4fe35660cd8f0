// One branch that went two ways, and where each run went from it.
import { get } from '../../lib/api.js';
import { loader } from '../../lib/controls.js';
import { h } from '../../lib/dom.js';
import { count, fileLine } from '../../lib/format.js';
import { frameList } from '../../lib/frames.js';
import { href } from '../../lib/route.js';
import { outcomeBadge } from '../../lib/trace.js';

/**
 * @typedef {{ trace: import('../../lib/api.js').Trace, tid: string }} Run
 * @typedef {{ module: string, function: string | null, file: string | null, line: number | null }} Place
 * @typedef {Place & { tid: number, againstTid: number, index: number, againstIndex: number, count: number,
 *   doubt: string | null, frame: number, depth: number, stack: import('../../lib/frames.js').Frame[] }} Divergence
 */

const INSTRUCTIONS_AHEAD = 200;
const PLACES_AHEAD = 5;

/**
 * @param {Run} run
 * @param {number} at
 */
export function timelineLink({ trace, tid }, at) {
  return href(`/traces/${trace.id}`, { tid: tid === 'main' ? trace.mainTid : tid, at });
}

/** @param {Place} place */
export const placeName = (place) => fileLine(place) || place.module;

/**
 * The one that its line is in, which may be inlined.
 * @param {Divergence} divergence
 */
export const functionOf = (divergence) => divergence.stack[divergence.frame]?.function ?? divergence.function ?? 'code without a symbol';

/**
 * The lines that a run went through after an instruction.
 * @param {Run} run
 * @param {number} index
 * @param {AbortSignal} signal
 */
async function pathAfter(run, index, signal) {
  /** @type {{ instructions: (Place & { index: number })[] }} */
  const { instructions } = await get(`/v1/traces/${run.trace.id}/threads/${encodeURIComponent(run.tid)}/instructions`,
    { start: index + 1, count: INSTRUCTIONS_AHEAD, fields: 'index,module,function,file,line' }, signal);
  const places = instructions
    .filter((each, at) => !at || placeName(each) !== placeName(instructions[at - 1]) || each.function !== instructions[at - 1].function)
    .slice(0, PLACES_AHEAD);
  if (!places.length) return h('p', { class: 'muted' }, 'Its trace ends here.');
  return h('ol', { class: 'onward mono' }, places.map((place) => h('li', null,
    h('a', { href: timelineLink(run, place.index), title: place.file }, placeName(place)),
    h('span', { class: 'muted' }, place.function))));
}

/**
 * @param {string} role
 * @param {Run} run
 * @param {number} index
 * @param {AbortSignal} signal
 */
function side(role, run, index, signal) {
  const path = h('div');
  loader(path, signal)((own) => pathAfter(run, index, own));
  return h('section', { class: 'panel run', 'aria-label': role },
    h('h3', null, h('span', { class: 'muted' }, role), run.trace.name, outcomeBadge(run.trace)),
    h('p', { class: 'muted' }, `After instruction ${count(index)}, it went on to`),
    path,
    h('a', { class: 'button', href: timelineLink(run, index) }, `Open ${role.toLowerCase()} at the branch`));
}

/**
 * @param {Divergence} divergence
 * @param {number} number from 1
 * @param {Run[]} runs
 * @param {AbortSignal} signal
 */
export function describe(divergence, number, [here, there], signal) {
  const { stack, depth, file, line } = divergence;
  return h('div', { class: 'sections divergence' },
    h('header', null,
      h('p', { class: 'muted' }, number === 1 ? 'The runs first went different ways at' : `Divergence ${number}, which may follow from an earlier one`),
      h('h2', null, placeName(divergence), h('span', { class: 'muted' }, ' in '), functionOf(divergence)),
      file && h('p', { class: 'muted mono' }, `${file}:${line}`),
      divergence.count > 1 && h('p', { class: 'muted' }, `The runs parted here ${count(divergence.count)} times. This is the first.`)),
    divergence.doubt && h('p', { class: 'warn' }, divergence.doubt === 'optimiser'
      ? 'The builds order this function’s branches differently, so another branch may have decided.'
      : 'After a gap or a start in mid-run, the runs may have been in different rounds of a loop.'),
    h('div', { class: 'runs' },
      side('This run', here, divergence.index, signal),
      side('The other run', there, divergence.againstIndex, signal)),
    h('section', null, h('h3', null, 'Stack in this run'),
      frameList(stack, {
        link: ({ enteredAt }, at) => {
          // A caller is opened at its call, just before the frame inside it was entered.
          if (enteredAt === stack[0].enteredAt) return timelineLink(here, divergence.index);
          const callee = stack.slice(0, at).reverse().find((frame) => frame.enteredAt !== enteredAt);
          return callee?.enteredAt ? timelineLink(here, callee.enteredAt - 1) : null;
        },
      }),
      depth > stack.length && h('p', { class: 'muted' }, `The timeline has the ${count(depth - stack.length)} outer frames.`)));
}
