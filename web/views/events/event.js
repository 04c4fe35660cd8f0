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

/** @typedef {import('../kernel/view.js').Instance} Instance */

const MAX_INDENT = 40;
const HEADINGS = { time: 'Time', cpu: 'CPU', task: 'Task', name: 'Event' };
const MAX_COLUMN_LETTERS = 28;

/**
 * In seconds, unless the clock counts something else.
 * @param {KernelEvent} event
 * @param {Instance} instance
 */
function timeOf({ timeNs }, { nanoseconds }) {
  return nanoseconds ? timeNs.padStart(10, '0').replace(/\d{9}$/, '.$&') : timeNs;
}

/** @param {KernelEvent} event */
const taskOf = ({ comm, pid }) => `${comm ?? (pid ? '<...>' : '<idle>')}-${pid}`;

/** @param {KernelEvent} event */
const lossOf = ({ lostBefore }) => lostBefore === null ? 'events lost' : `${plural(lostBefore, 'event')} lost`;

/** @param {KernelEvent} event */
export const isGraph = ({ system, name }) => system === 'ftrace' && Boolean(name?.startsWith('funcgraph_'));

/**
 * How long the call took that an exit of function_graph ends.
 * @param {KernelEvent} event
 */
function callTime({ fields: { calltime, rettime } }) {
  return typeof calltime === 'string' && typeof rettime === 'string' ? duration(BigInt(rettime) - BigInt(calltime)) : '';
}

/** Makes rows that copy as one line each, in columns as wide as what has been fetched. */
export class Columns {
  #widths = new Map(Object.entries(HEADINGS).map(([column, heading]) => [column, heading.length]));
  #instance;
  #sheet;

  /**
   * @param {Instance} instance
   * @param {HTMLElement} sheet holds the rows
   */
  constructor(instance, sheet) {
    this.#instance = instance;
    this.#sheet = sheet;
    this.fit([]);
  }

  /**
   * function_graph's have their duration in place of a name.
   * @param {KernelEvent} event
   * @returns {Record<string, string>}
   */
  #texts(event) {
    const name = isGraph(event) ? callTime(event) : event.name ?? 'unknown';
    return { time: timeOf(event, this.#instance), cpu: String(event.cpu), task: taskOf(event), name };
  }

  /** @param {KernelEvent[]} events */
  fit(events) {
    const rows = events.map((event) => this.#texts(event));
    for (const [column, before] of this.#widths) {
      const width = Math.min(Math.max(before, ...rows.map((row) => row[column].length)), MAX_COLUMN_LETTERS);
      this.#widths.set(column, width);
      this.#sheet.style.setProperty(`--${column}`, `${width}ch`);
    }
  }

  headings() {
    return [...Object.entries(HEADINGS).flatMap(([column, text]) => [h('span', { class: `cell ${column}` }, text), ' ']), 'Details'];
  }

  /** @param {KernelEvent} event */
  cells(event) {
    const graph = isGraph(event);
    /** @type {Record<string, string>} */
    const looks = { time: 'muted', cpu: `cpu-${event.cpu % 4}`, task: '', name: graph ? 'call-time muted' : 'event-name' };
    const text = event.text.startsWith(`${event.name}: `) ? event.text.slice(`${event.name}: `.length) : event.text;
    const indent = graph ? '  '.repeat(Math.max(0, Math.min(Number(event.fields.depth), MAX_INDENT))) : '';
    return [
      ...Object.entries(this.#texts(event)).flatMap(([column, value]) => [h('span', { class: `cell ${column} ${looks[column]}` }, value), ' ']),
      h('span', { class: graph && event.name === 'funcgraph_exit' ? 'muted' : null },
        event.lostBefore !== 0 && [h('span', { class: 'warn' }, `[${lossOf(event)}]`), ' '], indent, text.replaceAll('\n', ' ')),
    ];
  }
}

/**
 * @param {KernelEvent} event
 * @param {Instance} instance
 * @param {HTMLElement} actions
 */
export function details(event, instance, actions) {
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
      actions),
    pairs([['time', timeOf(event, instance)], ['cpu', String(event.cpu)], ['task', taskOf(event)], ['position', count(event.position)]]),
    h('section', { 'aria-label': 'Fields' },
      pairs(Object.entries(event.fields).map(([name, value]) => [name, shown(value)]))),
  ];
}
