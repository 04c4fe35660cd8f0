// One ftrace event, as a row and in full.
import { h } from '../../lib/dom.js';
import { count, duration, plural } from '../../lib/format.js';

/**
 * @typedef {object} KernelEvent
 * @property {number} index
 * @property {number} position
 * @property {string} timeNs
 * @property {number} cpu
 * @property {number} pid
 * @property {string | null} comm
 * @property {string | null} system
 * @property {string | null} name
 * @property {Record<string, number | string | (number | string)[] | null>} fields
 * @property {string} text
 * @property {number | null} lostBefore
 */

const COUNTING_CLOCKS = ['counter', 'uptime', 'x86-tsc'];
const MAX_INDENT = 40;

/**
 * In seconds, unless the clock counts something else.
 * @param {KernelEvent} event
 * @param {string | null} clock
 */
function timeOf({ timeNs }, clock) {
  return COUNTING_CLOCKS.includes(clock ?? '') ? timeNs : timeNs.padStart(10, '0').replace(/\d{9}$/, '.$&');
}

/** @param {KernelEvent} event */
const taskOf = ({ comm, pid }) => `${comm ?? (pid ? '<...>' : '<idle>')}-${pid}`;

/** @param {KernelEvent} event */
const lossOf = ({ lostBefore }) => lostBefore === null ? 'events lost' : `${plural(lostBefore, 'event')} lost`;

/** @param {KernelEvent} event */
const isGraph = ({ system, name }) => system === 'ftrace' && Boolean(name?.startsWith('funcgraph_'));

/**
 * How long the call took that an exit of function_graph ends.
 * @param {KernelEvent} event
 */
function callTime({ fields: { calltime, rettime } }) {
  return typeof calltime === 'string' && typeof rettime === 'string' ? duration(BigInt(rettime) - BigInt(calltime)) : '';
}

/**
 * function_graph's are indented by depth, with their duration in place of a name.
 * @param {KernelEvent} event
 * @param {string | null} clock
 */
export function cells(event, clock) {
  const graph = isGraph(event);
  const text = event.text.startsWith(`${event.name}: `) ? event.text.slice(`${event.name}: `.length) : event.text;
  const indent = graph ? '  '.repeat(Math.max(0, Math.min(Number(event.fields.depth), MAX_INDENT))) : '';
  return [
    h('span', { class: 'muted' }, timeOf(event, clock)),
    h('span', { class: `cpu-${event.cpu % 4}` }, event.cpu),
    h('span', null, taskOf(event)),
    graph ? h('span', { class: 'call-time muted' }, callTime(event)) : h('span', { class: 'event-name' }, event.name ?? 'unknown'),
    h('span', { class: graph && event.name === 'funcgraph_exit' ? 'muted' : null },
      event.lostBefore !== 0 && h('span', { class: 'badge warn' }, lossOf(event)), indent, text.replaceAll('\n', ' ')),
  ];
}

/**
 * @param {KernelEvent} event
 * @param {string | null} clock
 * @param {import('../../lib/dom.js').Child} actions
 */
export function details(event, clock, actions) {
  /** @param {[string, string][]} entries */
  const pairs = (entries) => h('dl', { class: 'pairs mono' },
    entries.map(([name, value]) => [h('dt', null, name), h('dd', null, value)]));
  /** @param {KernelEvent['fields'][string]} value */
  const shown = (value) => Array.isArray(value) ? `[${value.join(', ')}]` : String(value ?? 'outside the record');
  return [
    h('section', null,
      h('h3', { class: 'mono' }, event.name ? `${event.system}:${event.name}` : 'An event without a format'),
      h('pre', null, event.text),
      event.lostBefore !== 0 && h('p', { class: 'warn' }, `Just before it on this CPU: ${lossOf(event)}.`),
      h('div', { class: 'event-actions' }, actions)),
    pairs([['time', timeOf(event, clock)], ['cpu', String(event.cpu)], ['task', taskOf(event)], ['position', count(event.position)]]),
    h('section', { 'aria-label': 'Fields' },
      pairs(Object.entries(event.fields).map(([name, value]) => [name, shown(value)]))),
  ];
}
