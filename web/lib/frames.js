import { h } from './dom.js';
import { fileLine } from './format.js';

/**
 * @typedef {object} Frame
 * @property {string | null} function
 * @property {number | null} [offset]
 * @property {string | null} [module]
 * @property {string | null} [address]
 * @property {string | null} [file]
 * @property {number | null} [line]
 * @property {boolean} [own]
 * @property {boolean} [inlined]
 * @property {boolean} [handler]
 * @property {number | null} [enteredAt]
 * @property {number} [leftAt]
 */

/** @param {Frame} frame */
function describe(frame) {
  return [
    h('span', { class: 'frame-name' }, frame.function ?? frame.address ?? '??',
      frame.offset != null && !frame.inlined && h('span', { class: 'muted' }, `+0x${frame.offset.toString(16)}`)),
    frame.inlined && h('span', { class: 'badge' }, 'inlined'),
    frame.handler && h('span', { class: 'badge warn' }, 'handler'),
    h('span', { class: 'frame-place' }, fileLine(frame) || frame.module),
  ];
}

/**
 * A stack, innermost first. A frame is a button with `onSelect`.
 * @template {Frame} F
 * @param {F[]} frames
 * @param {{ onSelect?: (frame: F, depth: number) => void }} [options]
 */
export function frameList(frames, { onSelect } = {}) {
  return h('ol', { class: 'frames' }, frames.map((frame, depth) => {
    const place = frame.file && `${frame.file}:${frame.line ?? '?'}`;
    return h('li', null, h(onSelect ? 'button' : 'div', {
      class: 'frame',
      title: [frame.function, place, frame.module, frame.address].filter(Boolean).join('\n'),
      onclick: onSelect && (() => onSelect(frame, depth)),
    }, describe(frame)));
  }));
}
