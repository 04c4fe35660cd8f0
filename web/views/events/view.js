// The events of one ftrace instance. The URL's `at` is the cursor's index among those that pass the filters.
import { get } from '../../lib/api.js';
import { downloadButton, picker } from '../../lib/controls.js';
import { fill, h } from '../../lib/dom.js';
import { count, plural } from '../../lib/format.js';
import { go, href, replaceQuery } from '../../lib/route.js';
import { empty, failure, loading } from '../../lib/states.js';
import { cells, details } from './event.js';
import { EventList } from './list.js';

/**
 * @typedef {import('./event.js').KernelEvent} KernelEvent
 * @typedef {Record<string, string | null>} Filters
 */

/** Each one's label and example. */
const FILTERS = { name: ['Event', 'sched_switch,irq:*'], cpu: ['CPU', '0,2-7'], pid: ['PID', '1,812'] };

export const keys = [['↑ ↓', 'Previous or next event'], ['PgUp PgDn', 'By a page'], ['Home End', 'First or last event']];

/**
 * @param {import('../../lib/api.js').Trace} trace
 * @param {import('../kernel/view.js').Instance[]} instances
 * @param {Filters} filters
 * @param {HTMLElement} status
 */
function toolbar(trace, instances, filters, status) {
  const path = `/traces/${trace.id}/events`;
  const inputs = Object.entries(FILTERS).map(([name, [, placeholder]]) =>
    h('input', { name, placeholder, value: filters[name], size: name === 'name' ? 20 : 6, spellcheck: 'false' }));
  /** @param {Event} event */
  const onsubmit = (event) => {
    event.preventDefault();
    go(path, { ...filters, ...Object.fromEntries(inputs.map(({ name, value }) => [name, value.replaceAll(' ', '')])) });
  };
  return h('div', { class: 'toolbar' },
    instances.length > 1 && picker('Instance', instances.map(({ name }) => [name, name || 'top']), filters.instance ?? '',
      (instance) => go(path, { ...filters, instance })),
    h('form', { class: 'event-filters', onsubmit },
      Object.values(FILTERS).map(([label], at) => h('label', null, label, inputs[at])), h('button', null, 'Filter')),
    status,
    h('span', { class: 'spacer' }),
    downloadButton('Text', 'These events, as the kernel prints them',
      () => [`/v1${path}`, { ...filters, format: 'text' }, `${trace.name}.txt`]),
    downloadButton('trace.dat', 'All instances, for trace-cmd and KernelShark',
      () => [`/v1/traces/${trace.id}/tracing`, { format: 'trace.dat' }]),
    downloadButton('tracefs', 'All instances, as a tar with formats and symbols',
      () => [`/v1/traces/${trace.id}/tracing`, { metadata: true, symbols: true }]));
}

/**
 * @param {string} path
 * @param {Filters} filters
 * @param {KernelEvent} event
 */
function narrowings(path, filters, event) {
  /** @type {(label: string, query: import('../../lib/route.js').Query) => HTMLElement} */
  const link = (label, query) => h('a', { class: 'button', href: href(path, query) }, label);
  const near = { ...filters, time: event.timeNs };
  return [
    event.name && link('Only this event', { ...near, name: `${event.system}:${event.name}` }),
    link('Only this CPU', { ...near, cpu: event.cpu }),
    link('Only this task', { ...near, pid: event.pid }),
    Object.keys(FILTERS).some((name) => filters[name]) && link('Among all events', { instance: filters.instance, at: event.position }),
  ];
}

/**
 * @param {import('../../app.js').Context} context
 * @param {Filters} filters
 * @param {string | null} clock
 * @param {{ total: number, start: number }} extent
 * @param {(error: unknown) => void} onError
 */
function table({ trace, signal }, filters, clock, { total, start }, onError) {
  const path = `/traces/${trace.id}/events`;
  const aside = h('div', { class: 'event-details' });
  let remembering = 0;
  const list = new EventList({
    total,
    fetch: async (first, length) => /** @type {KernelEvent[]} */ (
      (await get(`/v1${path}`, { ...filters, start: first, count: length }, signal)).events),
    cells: (event) => cells(event, clock),
    onCursor(event) {
      // Browsers refuse changes of the URL that come as fast as a held key repeats.
      clearTimeout(remembering);
      remembering = setTimeout(() => signal.aborted || replaceQuery({ at: event.index, time: null }), 100);
      fill(aside, details(event, clock, narrowings(path, filters, event)));
    },
    onError,
  }, Math.min(start, total - 1), signal);
  requestAnimationFrame(() => list.element.focus());
  const head = h('div', { class: 'event event-head' }, ['Time', 'CPU', 'Task', 'Event', 'Details'].map((label) => h('span', null, label)));
  return h('div', { class: 'event-table' }, head, list.element, aside);
}

/** @param {import('../../app.js').Context} context */
export async function show(context) {
  const { root, trace, query, signal } = context;
  fill(root, loading());
  /** @type {import('../kernel/view.js').Kernel} */
  const { instances } = await get(`/v1/traces/${trace.id}/kernel`, null, signal);
  if (!instances.length) return fill(root, empty('ftrace recorded nothing'));
  /** @type {Filters} */
  const filters = Object.fromEntries(Object.keys(FILTERS).map((name) => [name, query.get(name)]));
  filters.instance = query.get('instance') ?? instances[0].name;
  const instance = instances.find(({ name }) => name === filters.instance);
  const status = h('span', { class: 'muted', role: 'status' });
  const bar = toolbar(trace, instances, filters, status);
  /** @param {unknown} error */
  const onError = (error) => fill(root, bar, failure(error, () => show(context)));
  fill(root, bar, loading());
  const place = query.get('time') ? { time: query.get('time') } : { start: query.get('at') || -1 };
  try {
    const extent = await get(`/v1/traces/${trace.id}/events`, { ...filters, ...place, count: 0 }, signal);
    const all = instance?.events ?? 0;
    fill(status, extent.total < all && `${count(extent.total)} of `, plural(all, 'event'));
    fill(root, bar, extent.total ? table(context, filters, instance?.clock ?? null, extent, onError)
      : empty(all ? 'No event passes these filters' : 'This instance has no events'));
  } catch (error) {
    onError(error);
  }
}
