// What the table and the details share: a row of a layer, and how a URL names one.
import { h } from '../../lib/dom.js';
import { href } from '../../lib/route.js';

/**
 * @typedef {{ tid: number, start: number, count: number, cpu: number | null, task: number | null, certain?: boolean }} Range
 * @typedef {{ name: string, available: boolean, reason: string | null }} Layer
 * @typedef {object} Row
 * @property {number | null} id
 * @property {string | null} name
 * @property {string | null} state
 * @property {number | null} pid
 * @property {{ layer: string, id: number } | null} on
 * @property {import('../../lib/frames.js').Frame[]} frames
 * @property {Record<string, string>} missing
 * @property {{ id: number, name: string } | null} [task]
 * @property {Record<string, string> | null} [registers]
 * @property {number} [cpu]
 * @property {boolean} [running]
 * @property {boolean} [kernelThread]
 * @property {string} [address]
 * @property {number | null} [parent]
 * @property {number[]} [threads]
 * @property {string[] | null} [commandLine]
 * @property {string | null} [executable]
 * @property {{ start: string, end: string, permissions: string, offset: string, path: string | null }[]} [mappings]
 * @property {string | null} [waitReason]
 * @property {{ function: string | null, file: string | null, line: number | null } | null} [createdBy]
 * @property {number | null} [creator]
 * @property {boolean} [certain]
 * @property {number} [instructions]
 * @property {Range[]} [ranges]
 * @property {number} [rangeCount]
 * @property {number | null} [nextRangeStart]
 */

/** @type {Record<string, string>} */
const NOUNS = { cpus: 'CPU', tasks: 'task', processes: 'process', goroutines: 'goroutine' };

/** @type {Record<string, string>} */
const TONES = { crashed: 'bad', D: 'warn', R: 'good', running: 'good' };

/** @type {Record<string, string>} */
const LETTERS = {
  S: 'sleeping', D: 'uninterruptible', I: 'idle', T: 'stopped', t: 'traced', Z: 'zombie', X: 'dead', P: 'parked',
};

/**
 * @param {string} layer
 * @param {number | null} id
 */
export const label = (layer, id) => `${NOUNS[layer] ?? layer} ${id ?? '?'}`;

/** @param {Row} row */
export function stateText({ state, running }) {
  if (!state) return null;
  // The processes of an older index do not tell which.
  if (state === 'R') return running === undefined ? 'R running or runnable' : `R ${running ? 'running' : 'runnable'}`;
  return [state, LETTERS[state]].filter(Boolean).join(' ') + (running ? ', on a CPU' : '');
}

/** @param {Row} row */
export function stateBadge(row) {
  return row.state && h('span', { class: `badge ${TONES[row.state] ?? ''}` }, stateText(row));
}

/**
 * An id is not enough: each CPU has a task 0, and each Go process a goroutine 1.
 * @param {string} layer
 * @param {Row} row
 */
export function keyOf(layer, { id, cpu, pid }) {
  return { id: id ?? 'none', cpu: id === 0 ? cpu : null, of: layer === 'goroutines' ? pid : null };
}

/**
 * @param {string} layer
 * @param {Row} row
 * @param {URLSearchParams} query
 */
export function isNamed(layer, row, query) {
  return query.has('id') && Object.entries(keyOf(layer, row))
    .every(([name, value]) => value == null || !query.has(name) || query.get(name) === String(value));
}

/**
 * @param {{ id: string }} trace
 * @param {string} layer
 * @param {import('../../lib/route.js').Query} [query]
 */
export const layerLink = (trace, layer, query) => href(`/traces/${trace.id}/layers/${layer}`, query);

/**
 * A link to the row below. Tasks may be many, so they are narrowed to the row's process.
 * @param {{ id: string }} trace
 * @param {Row} row
 */
export function onLink(trace, { on, pid }) {
  return on && h('a', { href: layerLink(trace, on.layer, { pid: on.layer === 'cpus' ? null : pid, id: on.id }) }, label(on.layer, on.id));
}
