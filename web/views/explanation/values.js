// The values at a failure, for a trace that kept its memory.
import { h } from '../../lib/dom.js';
import { nameOf } from '../../lib/places.js';

/** @typedef {{ name: string, value: string | null }} Argument */

const MAX_CALLS = 8;

/** @param {Argument} argument */
function assignment({ name, value }) {
  return h('span', null, h('span', { class: 'muted' }, `${name} = `), value ?? h('em', { class: 'muted' }, 'unavailable'));
}

/** @param {{ faultAddress?: string, stack: (import('../../lib/frames.js').Frame & { arguments?: Argument[] })[] }} failure */
export function valueList({ faultAddress, stack }) {
  const calls = stack.filter((frame) => frame.arguments?.length).slice(0, MAX_CALLS);
  return (faultAddress || calls.length > 0) && h('dl', { class: 'values', 'aria-label': 'Values at the failure' },
    faultAddress && [h('dt', { class: 'muted' }, 'Faulting address'), h('dd', null, faultAddress)],
    calls.map((frame) => [
      h('dt', { class: 'mono', title: frame.function }, nameOf(frame)),
      h('dd', null, frame.arguments?.map(assignment)),
    ]));
}
