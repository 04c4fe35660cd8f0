// The events of one ftrace instance. The URL's `at` is the cursor's index among those that pass the filters.
// A link may give a `position` or a `time` in its place, which mean the same under any filter.
import { get } from '../../lib/api.js';
import { downloadButton, picker } from '../../lib/controls.js';
import { fill, h, isShortcut } from '../../lib/dom.js';
import { count, plural } from '../../lib/format.js';
import { replaceQuery } from '../../lib/route.js';
import { empty, failure, loading } from '../../lib/states.js';
import { actions } from './actions.js';
import { Columns, details } from './event.js';
import { FIELDS, filterForm, refusal } from './filters.js';
import { chosenInstance, eventsLink, urlName } from './links.js';
import { EventList } from './list.js';

/**
 * @typedef {import('./event.js').KernelEvent} KernelEvent
 * @typedef {import('../kernel/view.js').Instance} Instance
 */

export const keys = [
  ['↑ ↓', 'Previous or next event'], ['PgUp PgDn', 'By a page'], ['Home End', 'First or last event'],
  ['M', 'The other end of a call'], ['/', 'Filter by function'],
];

/**
 * @param {import('../../lib/api.js').Trace} trace
 * @param {import('./filters.js').Filters} filters
 */
function downloads(trace, filters) {
  return h('span', { class: 'event-downloads' },
    downloadButton('Text', 'These events, as the kernel prints them',
      () => [`/v1/traces/${trace.id}/events`, { ...filters, format: 'text' }, `${trace.name}.txt`]),
    downloadButton('trace.dat', 'All instances, for trace-cmd and KernelShark',
      () => [`/v1/traces/${trace.id}/tracing`, { format: 'trace.dat' }]),
    downloadButton('tracefs', 'All instances, as a tar with formats and symbols',
      () => [`/v1/traces/${trace.id}/tracing`, { metadata: true, symbols: true }]));
}

/**
 * @param {import('./actions.js').Listed} listed
 * @param {Instance} instance
 * @param {{ total: number, start: number }} extent
 * @param {{ onCursor: (event: KernelEvent) => void, onError: (error: unknown) => void }} listeners
 */
function table(listed, instance, { total, start }, { onCursor, onError }) {
  const { path, filters, signal } = listed;
  const aside = h('div', { class: 'event-details' });
  const sheet = h('div', { class: 'event-sheet' });
  const columns = new Columns(instance, sheet);
  const list = new EventList({
    total,
    async fetch(first, length) {
      /** @type {{ events: KernelEvent[] }} */
      const { events } = await get(`/v1${path}`, { ...filters, start: first, count: length }, signal);
      columns.fit(events);
      return events;
    },
    cells: (event) => columns.cells(event),
    onCursor(event) {
      onCursor(event);
      fill(aside, details(event, instance, actions(listed, event)));
    },
    onError,
  }, Math.min(start, total - 1), signal);
  fill(sheet, h('div', { class: 'event event-head' }, columns.headings()), list.element);
  requestAnimationFrame(() => list.element.focus());
  document.addEventListener('keydown', (event) => {
    const button = aside.querySelector('button');
    if (event.key.toLowerCase() === 'm' && isShortcut(event) && button?.isConnected) button.click();
  }, { signal });
  return h('div', { class: 'event-table' }, sheet, aside);
}

/**
 * The parameter of /events that leads to where the URL points, or else to the last event.
 * @param {URLSearchParams} query
 */
function placeOf(query) {
  const name = ['position', 'time'].find((each) => query.get(each));
  return name ? { [name]: query.get(name) } : { start: query.get('at') || -1 };
}

/** @param {import('../../app.js').Context} context */
export async function show(context) {
  const { root, trace, query, signal } = context;
  const path = `/traces/${trace.id}/events`;
  fill(root, loading());
  /** @type {import('../kernel/view.js').Kernel} */
  const kernel = await get(`/v1/traces/${trace.id}/kernel`, null, signal);
  const { instances, panicInstance } = kernel;
  if (!instances.length) return fill(root, empty('ftrace recorded nothing'));
  const filters = Object.fromEntries(Object.keys(FIELDS).map((name) => [name, query.get(name)]));
  const instance = chosenInstance(kernel, query);
  if (!instance) return fill(root, empty('There is no such instance', h('a', { href: `#${path}` }, 'All events')));
  filters.instance = instance.name;

  /** @type {KernelEvent | undefined} */
  let cursor;
  let remembering = 0;
  /** @param {KernelEvent} event */
  function onCursor(event) {
    cursor = event;
    // Browsers refuse changes of the URL that come as fast as a held key repeats.
    clearTimeout(remembering);
    const place = { instance: urlName(filters.instance), at: event.index, position: null, time: null };
    const { hash } = location;
    remembering = setTimeout(() => !signal.aborted && location.hash === hash && replaceQuery(place), 100);
  }
  const form = filterForm(filters, signal, (typed) =>
    location.assign(eventsLink(path, { ...filters, ...typed, position: cursor?.position ?? query.get('position') })));
  const status = h('span', { class: 'muted', role: 'status' });
  const bar = h('div', { class: 'toolbar event-bar' },
    instances.length > 1 && picker('Instance',
      instances.map(({ name }) => [name, (name || 'top') + (name === panicInstance ? ' (recorded last)' : '')]), instance.name,
      (name) => location.assign(eventsLink(path, { ...filters, instance: name }))),
    status, downloads(trace, filters), form);
  /** @param {unknown} error */
  const onError = (error) => fill(root, bar, refusal(form, error) ?? failure(error, () => show(context)));
  fill(root, bar, loading());
  try {
    const extent = await get(`/v1${path}`, { ...filters, ...placeOf(query), count: 0 }, signal);
    fill(status, extent.total < instance.events && `${count(extent.total)} of `, plural(instance.events, 'event'));
    fill(root, bar, extent.total ? table({ path, filters, signal }, instance, extent, { onCursor, onError })
      : empty(instance.events ? 'No event passes these filters' : 'This instance has no events'));
  } catch (error) {
    onError(error);
  }
}
