// What the pointer does on the flame chart.
import { h } from '../../lib/dom.js';
import { count, duration, plural } from '../../lib/format.js';
import { onDrag, wheelPixels } from './drag.js';
import { followsGap, nameOf } from './paint.js';
import { clamp } from './position.js';

/** @typedef {import('./chart.js').Chart} Chart */

const CLICK_SLACK = 4;
const ZOOM_PER_PIXEL = 1.004;

/** @param {import('./calls.js').Call} call */
function describe(call) {
  const time = call.durationNs === null ? '' : ` · about ${duration(call.durationNs)}`;
  const lines = [`${plural(call.instructions, 'instruction')} from #${count(call.start)}${time}`];
  if (followsGap(call)) lines.push('It follows a gap, or a switch of stacks.');
  else if (!call.entered) lines.push('Its entry is not in the trace.');
  return [
    h('strong', null, nameOf(call)),
    h('div', { class: 'muted' }, `${call.module} · depth ${count(call.depth)}`),
    ...lines.map((line) => h('div', null, line)),
  ];
}

/** @param {Chart} chart */
function followHover(chart) {
  const { canvas } = chart.surface;
  const tooltip = h('div', { class: 'tl-tooltip', role: 'tooltip', hidden: true });
  chart.element.append(tooltip);

  /** @param {PointerEvent | null} event */
  function point(event) {
    const call = event && !event.buttons ? chart.callAt(event.offsetX, event.offsetY) : null;
    if (call !== chart.hovered) chart.surface.invalidate();
    chart.hovered = call;
    tooltip.hidden = !call && !(event && !event.buttons && chart.isActiveAt(event.offsetX, event.offsetY));
    if (tooltip.hidden || !event) return;
    tooltip.replaceChildren(...call ? describe(call) : ['Calls narrower than a pixel. Zoom in to see them.']);
    tooltip.style.left = `${clamp(event.clientX + 14, 0, innerWidth - tooltip.offsetWidth - 8)}px`;
    tooltip.style.top = `${event.clientY + 18}px`;
  }

  canvas.addEventListener('pointermove', (event) => {
    chart.pointer = event.offsetX / chart.surface.width;
    point(event);
  });
  canvas.addEventListener('pointerleave', () => {
    chart.pointer = null;
    point(null);
  });
  chart.position.addEventListener('zoom', () => point(null));
}

/** @param {Chart} chart */
function followPresses(chart) {
  const { position, surface } = chart;
  let dragged = false;
  /** The first click's call: the chart may scroll before the second. @type {import('./calls.js').Call | null} */
  let clicked = null;

  onDrag(surface.canvas, (press) => {
    let last = press;
    dragged = false;
    return (event) => {
      dragged ||= Math.hypot(event.clientX - press.clientX, event.clientY - press.clientY) > CLICK_SLACK;
      if (!dragged) return;
      position.pan(((last.clientX - event.clientX) * position.span) / surface.width);
      chart.settle();
      chart.scrollBy(last.clientY - event.clientY);
      last = event;
    };
  });
  surface.canvas.addEventListener('click', (event) => {
    if (dragged || event.detail > 1) return;
    clicked = chart.callAt(event.offsetX, event.offsetY);
    const index = Math.floor(chart.indexAt(event.offsetX));
    position.move(clicked ? clamp(index, clicked.start, clicked.start + clicked.instructions - 1) : index);
    chart.scrollBy(0);
  });
  surface.canvas.addEventListener('dblclick', () => {
    if (clicked) position.frame(clicked.start, clicked.start + clicked.instructions);
  });
}

/** @param {Chart} chart @param {WheelEvent} event */
function turnWheel(chart, event) {
  event.preventDefault();
  const { x, y } = wheelPixels(event);
  chart.pointer = event.offsetX / chart.surface.width;
  if (event.shiftKey) chart.scrollBy(x + y);
  else if (Math.abs(x) > Math.abs(y)) chart.position.pan((x * chart.position.span) / chart.surface.width);
  else chart.zoom(ZOOM_PER_PIXEL ** y);
}

/** @param {Chart} chart */
export function followPointer(chart) {
  followHover(chart);
  followPresses(chart);
  chart.surface.canvas.addEventListener('wheel', (event) => turnWheel(chart, event), { passive: false });
}
