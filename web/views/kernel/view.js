// What a dump or an ftrace recording says of its kernel: the panic, the instances and the log.
import { Problem, get, getText } from '../../lib/api.js';
import { downloadButton, filterBox, loader } from '../../lib/controls.js';
import { fill, h } from '../../lib/dom.js';
import { count, sentence } from '../../lib/format.js';
import { frameList } from '../../lib/frames.js';
import { current, href, replaceQuery } from '../../lib/route.js';
import { empty, loading } from '../../lib/states.js';
import { eventsLink } from '../events/links.js';

/**
 * @typedef {import('../../lib/api.js').Trace} Trace
 * @typedef {{ cpu: number, events: number, overruns: number }} Cpu
 * @typedef {{ name: string, tracer: string | null, clock: string | null, nanoseconds: boolean, events: number, overruns: number,
 *   cpus: Cpu[] }} Instance
 * @typedef {{ release: string | null, panic: string | null, crashingCpu: number | null, panicInstance: string | null,
 *   instances: Instance[] }} Kernel
 */

const LOG_LINES = 10_000;
const ALARMING = /Kernel panic|BUG[: ]|Oops|WARNING:|general protection fault|Call Trace:|RIP: /;

export const keys = [['/', 'Filter the log']];

/**
 * Makes a note, not a failure, of the daemon's saying that the trace lacks something.
 * @param {unknown} error
 */
function absence(error) {
  if (!(error instanceof Problem) || ![404, 409].includes(error.status)) throw error;
  return h('p', { class: 'muted' }, sentence(error.detail));
}

/**
 * @param {Trace} trace
 * @param {number} id
 * @param {AbortSignal} signal
 */
async function crashStack(trace, id, signal) {
  /** @type {{ threads: import('../layers/rows.js').Row[] }} */
  const { threads } = await get(`/v1/traces/${trace.id}/layers/cpus`, { limit: 100_000 }, signal);
  const cpu = threads.find((row) => row.id === id);
  if (!cpu) return null;
  const layers = `/traces/${trace.id}/layers`;
  return [
    h('h3', null, h('a', { href: href(`${layers}/cpus`, { id }) }, `CPU ${id}`), cpu.task && [
      ' was running ',
      h('a', { href: href(`${layers}/tasks`, { pid: cpu.pid, id: cpu.task.id, cpu: id }) }, `${cpu.task.name} (${cpu.task.id})`),
    ]),
    frameList(cpu.frames),
    cpu.missing.frames && h('p', { class: 'warn' }, sentence(cpu.missing.frames)),
  ];
}

/**
 * @param {Trace} trace
 * @param {Instance} instance
 */
function instanceRows(trace, { name, tracer, clock, events, overruns, cpus }) {
  /** @param {number} [cpu] */
  const link = (cpu) => eventsLink(`/traces/${trace.id}/events`, { instance: name, cpu });
  /** @param {number[]} values */
  const numbers = (...values) => values.map((value) => h('td', { class: 'number' }, count(value)));
  return [
    h('tr', null, h('th', { scope: 'row' }, h('a', { href: link() }, name || 'top')),
      h('td', null, tracer), h('td', null, clock), numbers(events, overruns)),
    ...cpus.filter((cpu) => cpu.events || cpu.overruns).map((cpu) => h('tr', { class: 'muted' },
      h('td', { colspan: 3, class: 'per-cpu' }, h('a', { href: link(cpu.cpu) }, `CPU ${cpu.cpu}`)),
      numbers(cpu.events, cpu.overruns))),
  ];
}

/**
 * @param {Trace} trace
 * @param {Instance[]} instances
 */
function instanceTable(trace, instances) {
  if (!instances.length) return h('p', { class: 'muted' }, 'ftrace recorded nothing.');
  return h('table', { class: 'table instances' },
    h('thead', null, h('tr', null, ['Instance', 'Tracer', 'Clock'].map((label) => h('th', null, label)),
      h('th', { class: 'number' }, 'Events'),
      h('th', { class: 'number', title: 'Older events that were overwritten' }, 'Overruns'))),
    h('tbody', null, instances.flatMap((instance) => instanceRows(trace, instance))));
}

/**
 * @param {Trace} trace
 * @param {AbortSignal} signal
 */
async function logPane(trace, signal) {
  const path = `/v1/traces/${trace.id}/kernel/log`;
  const lines = (await getText(path, null, signal)).trimEnd().split('\n');
  const text = h('pre', { class: 'scroll dmesg', tabindex: 0, 'aria-label': 'Kernel log' });
  const note = h('span', { class: 'muted', role: 'status' });
  function draw() {
    const wanted = filter.value.toLowerCase();
    const kept = lines.filter((line) => line.toLowerCase().includes(wanted));
    fill(text, kept.slice(-LOG_LINES).map((line) => ALARMING.test(line) ? h('span', { class: 'bad' }, `${line}\n`) : `${line}\n`));
    fill(note, kept.length > LOG_LINES && `The last ${count(LOG_LINES)} of `, wanted && `${count(kept.length)} of `, `${count(lines.length)} lines`);
    requestAnimationFrame(() => { text.scrollTop = text.scrollHeight; });
  }
  const filter = filterBox('Filter the log', current().query.get('q'), signal, () => {
    replaceQuery({ q: filter.value });
    draw();
  });
  draw();
  return [
    h('div', { class: 'toolbar' }, filter, note, h('span', { class: 'spacer' }),
      downloadButton('dmesg', 'The whole log', () => [path, {}, `${trace.name}.dmesg`])),
    text,
  ];
}

/** @param {import('../../app.js').Context} context */
export async function show({ root, trace, signal }) {
  fill(root, loading());
  /** @type {Kernel} */
  const { release, panic, crashingCpu, instances } = await get(`/v1/traces/${trace.id}/kernel`, null, signal);
  const stack = h('section', { 'aria-label': 'Crashing CPU', hidden: crashingCpu === null });
  const log = h('div', { class: 'log' });
  fill(root,
    h('header', { class: `kernel-head ${panic ? 'panicked' : ''}` },
      h('h2', null, panic ?? (trace.kind === 'ftrace' ? 'An ftrace recording' : 'No panic was recorded')),
      h('span', { class: 'muted' }, release ? `Linux ${release}` : 'The kernel’s release is unknown',
        crashingCpu !== null && `, crashed on CPU ${crashingCpu}`)),
    h('div', { class: 'split' }, log, h('div', { class: 'aside sections' }, stack, instanceTable(trace, instances))));
  if (crashingCpu !== null && trace.kind === 'kernel-dump') {
    loader(stack, signal)((own) => crashStack(trace, crashingCpu, own).catch(absence));
  }
  await loader(log, signal)((own) => logPane(trace, own).catch((error) => empty('There is no kernel log', absence(error),
    h('a', { class: 'button', href: href(`/traces/${trace.id}/events`) }, 'Show the events'))));
}
