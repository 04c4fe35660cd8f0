// Where the event at the cursor leads: to narrower or wider lists, and to its call's other end.
import { get } from '../../lib/api.js';
import { fill, h } from '../../lib/dom.js';
import { sentence } from '../../lib/format.js';
import { explain } from '../../lib/states.js';
import { isGraph } from './event.js';
import { FIELDS } from './filters.js';
import { eventsLink } from './links.js';

/**
 * @typedef {import('./event.js').KernelEvent} KernelEvent
 * @typedef {{ path: string, filters: import('./filters.js').Filters, signal: AbortSignal }} Listed
 */

/**
 * Throws the reason, if the trace lacks that end.
 * @param {Listed} listed
 * @param {KernelEvent} event
 * @param {'entry' | 'exit'} end
 */
async function goToEnd({ path, filters, signal }, event, end) {
  const call = await get(`/v1${path}/call`, { instance: filters.instance, position: event.position }, signal);
  const position = call[end];
  if (position === null) throw new Error(`${sentence(call.reason)}.`);
  const { events } = await get(`/v1${path}`, { ...filters, position, count: 1 }, signal);
  // Only these two filters can tell the ends of a call apart.
  location.assign(eventsLink(path, { ...filters, ...events[0]?.position !== position && { cpu: null, name: null }, position }));
}

/**
 * @param {Listed} listed
 * @param {KernelEvent} event
 */
export function actions(listed, event) {
  const { path, filters } = listed;
  const here = { ...filters, position: event.position };
  const end = event.name === 'funcgraph_exit' ? 'entry' : 'exit';
  const note = h('p', { class: 'warn', role: 'status' });
  /** @type {(label: string, query: Parameters<typeof eventsLink>[1]) => HTMLElement} */
  const link = (label, query) => h('a', { class: 'button', href: eventsLink(path, query) }, label);
  const onclick = () => goToEnd(listed, event, end).catch((error) => fill(note, explain(error)));
  return h('div', { class: 'event-actions' },
    isGraph(event) && h('button', { title: 'The other end of this call (M)', onclick }, `Go to ${end}`),
    event.name && link('Only this event', { ...here, name: `${event.system}:${event.name}` }),
    link('Only this CPU', { ...here, cpu: event.cpu }),
    // Each CPU has an idle task of its own.
    link('Only this task', { ...here, pid: event.pid, ...event.pid === 0 && { cpu: event.cpu } }),
    Object.keys(FIELDS).some((name) => filters[name]) && link('Among all events', { instance: filters.instance, position: event.position }),
    note);
}
