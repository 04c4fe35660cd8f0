// The marks that the flame chart is made of.
import { count, functionName } from '../../lib/format.js';

/**
 * @typedef {import('./calls.js').Call} Call
 *
 * @typedef {object} Scene
 * @property {CanvasRenderingContext2D} pen
 * @property {import('./surface.js').Surface['theme']} theme
 * @property {number} width
 * @property {number} height
 * @property {number} from
 * @property {number} to
 */

export const AXIS = 20;
export const ROW = 18;
const TICK_SPACING = 110;
const NARROWEST_LABEL = 26;

/** @type {(scene: Scene, index: number) => number} */
export const xOf = (scene, index) => ((index - scene.from) * scene.width) / (scene.to - scene.from);

/** @type {(call: Call) => string} */
export const nameOf = (call) => functionName(call, call.moduleAddress);

/** A call that the trace takes up in the middle of: the stack starts afresh. @type {(call: Call) => boolean} */
export const followsGap = (call) => call.depth === 0 && call.start > 0 && !call.entered;

/** @param {Scene} scene */
function ticks({ from, to, width }) {
  const least = Math.max(1, ((to - from) * TICK_SPACING) / width);
  const power = 10 ** Math.floor(Math.log10(least));
  const step = power * ([1, 2, 5].find((factor) => factor * power >= least) ?? 10);
  const indexes = [];
  for (let index = Math.floor(from / step) * step; index < to; index += step) indexes.push(index);
  return indexes.map((index) => ({ index, label: step >= 1e6 && index ? `${count(index / 1e6)} M` : count(index) }));
}

/** @param {Scene} scene */
export function paintGrid(scene) {
  const { pen, theme } = scene;
  pen.fillStyle = theme.border;
  pen.globalAlpha = 0.5;
  for (const { index } of ticks(scene)) pen.fillRect(Math.round(xOf(scene, index)), 0, 1, scene.height);
  pen.globalAlpha = 1;
}

/** @param {Scene} scene */
export function paintAxis(scene) {
  const { pen, theme } = scene;
  pen.fillStyle = theme.panel;
  pen.fillRect(0, 0, scene.width, AXIS - 1);
  pen.fillStyle = theme.border;
  pen.fillRect(0, AXIS - 1, scene.width, 1);
  for (const { index, label } of ticks(scene)) {
    const x = Math.round(xOf(scene, index));
    pen.fillStyle = theme.border;
    pen.fillRect(x, 0, 1, AXIS);
    pen.fillStyle = theme.muted;
    pen.fillText(label, x + 5, AXIS / 2);
  }
}

/** @param {Scene} scene @param {Call} call */
function extent(scene, call) {
  const left = Math.max(-2, xOf(scene, call.start));
  const width = Math.min(scene.width + 2, xOf(scene, call.start + call.instructions)) - left;
  return { left, width: width > 3 ? width - 1 : width };
}

/** @param {CanvasRenderingContext2D} pen @param {string} text @param {number} room */
function shorten(pen, text, room) {
  const width = pen.measureText(text).width;
  if (width <= room) return text;
  let length = Math.floor((text.length * room) / width);
  while (length > 0 && pen.measureText(`${text.slice(0, length)}…`).width > room) length--;
  return length ? `${text.slice(0, length)}…` : '';
}

/** @param {Scene} scene @param {Call} call @param {number} y @param {string} colour */
export function paintCall(scene, call, y, colour) {
  const { pen } = scene;
  const { left, width } = extent(scene, call);
  if (width > 2) pen.clearRect(left + width, y, 1, ROW - 1);
  pen.fillStyle = colour;
  pen.fillRect(left, y, width, ROW - 1);
  if (width < NARROWEST_LABEL) return;
  pen.fillStyle = scene.theme.text;
  pen.fillText(shorten(pen, nameOf(call), width - 8), Math.max(0, left) + 4, y + ROW / 2);
}

/**
 * The outline of all calls, which shows where those that are drawn over it leave room.
 * @param {Scene} scene @param {number} top of the outermost row @param {(from: number, to: number) => number} deepest
 */
export function paintActivity(scene, top, deepest) {
  const { pen, from, to, width, height } = scene;
  const step = (to - from) / width;
  pen.fillStyle = scene.theme.muted;
  pen.globalAlpha = 0.4;
  for (let x = 0; x < width; x++) {
    const bottom = Math.min(height, top + deepest(from + x * step, from + (x + 1) * step) * ROW);
    if (bottom > 0) pen.fillRect(x, 0, 1, bottom);
  }
  pen.globalAlpha = 1;
  for (let y = (top % ROW) - 1; y < height; y += ROW) pen.clearRect(0, y, width, 1);
}

/** @param {Scene} scene @param {Call} call @param {number} y @param {string} colour */
export function paintOutline(scene, call, y, colour) {
  const { left, width } = extent(scene, call);
  scene.pen.strokeStyle = colour;
  scene.pen.strokeRect(left + 0.5, y + 0.5, Math.max(1, width - 1), ROW - 2);
}

/** @param {Scene} scene @param {number} index */
export function paintGap(scene, index) {
  const x = Math.round(xOf(scene, index));
  scene.pen.fillStyle = scene.theme.bad;
  for (let y = 0; y < scene.height; y += 7) scene.pen.fillRect(x - 1, y, 1, 4);
}

/** @param {Scene} scene @param {number} index */
export function paintCursor(scene, index) {
  const { pen } = scene;
  const left = xOf(scene, index);
  const right = xOf(scene, index + 1);
  if (right < 0 || left > scene.width) return;
  const x = Math.min(Math.round(left), scene.width - 2);
  pen.fillStyle = scene.theme.accent;
  pen.globalAlpha = 0.15;
  pen.fillRect(left, 0, right - left, scene.height);
  pen.globalAlpha = 1;
  pen.fillRect(x, 0, 2, scene.height);
  pen.fill(new Path2D(`M${x - 5} 0h12l-6 8z`));
}
