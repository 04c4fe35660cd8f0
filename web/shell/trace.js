// What surrounds every view of a trace, and what stands in for one until the trace is ready.
import { timeAgo } from '../lib/ago.js';
import { Problem, get, post, upload } from '../lib/api.js';
import { fill, h } from '../lib/dom.js';
import { plural, sentence, time } from '../lib/format.js';
import { icon } from '../lib/icons.js';
import { go, href } from '../lib/route.js';
import { empty, explain } from '../lib/states.js';
import { actionButton, actions, dataSize, kindName, outcomeBadge, stateBadge, tagLinks, warningsButton } from '../lib/trace.js';
import { filePicker, showBinaries } from './binaries.js';

/** @typedef {import('../lib/api.js').Trace} Trace */

const PT_TABS = { Timeline: '', Profile: '/profile', Compare: '/compare', Layers: '/layers' };
const EXPLANATION = { Explanation: '/explanation' };
const TABS_BY_OUTCOME = { failed: { ...EXPLANATION, ...PT_TABS }, unknown: { ...PT_TABS, ...EXPLANATION }, passed: PT_TABS };
const KERNEL_TABS = { Kernel: '/kernel', Events: '/events', Layers: '/layers' };

/**
 * The first is the one that a trace opens with, unless its link names a position in the timeline.
 * @param {Trace} trace
 */
export function tabsOf(trace) {
  return Object.entries(trace.kind === 'intel-pt' ? TABS_BY_OUTCOME[trace.outcome] : KERNEL_TABS)
    .map(([label, tail]) => ({ label, tail, path: `/traces/${trace.id}${tail}` }));
}

/**
 * @param {Trace} trace
 * @param {() => void} onChanged
 */
export function titleBar(trace, onChanged) {
  const buttons = actions(trace, () => go('/'), onChanged);
  buttons.prepend(actionButton('binaries', 'Binaries', () => showBinaries(trace, onChanged)));
  return [
    h('h1', { title: trace.recording?.command.join(' ') || trace.name }, trace.name),
    stateBadge(trace),
    outcomeBadge(trace),
    warningsButton(trace),
    h('span', { class: 'tags' }, tagLinks(trace)),
    buttons,
  ];
}

/**
 * What a reader must know in every view.
 * @param {Trace} trace
 */
export function notices({ warnings }) {
  return warnings.filter(({ code }) => code === 'wrapped')
    .map(({ detail }) => h('p', { role: 'note' }, icon('warning'), `${sentence(detail)}.`));
}

/** @param {Trace} trace */
function facts(trace) {
  const { instructions, events, threadCount, recording, createdAt } = trace;
  const isSoftware = ['translator', 'emulator'].includes(recording?.backend ?? '');
  return h('span', { class: 'facts' },
    h('span', isSoftware ? { title: `Recorded by the ${recording?.backend}, not by the processor` } : null, kindName(trace)),
    instructions !== null && h('span', null, plural(instructions, 'instruction')),
    events !== null && h('span', null, plural(events, 'event')),
    threadCount !== null && h('span', null, plural(threadCount, 'thread')),
    h('span', null, dataSize(trace)),
    recording?.hasMemory && h('span', { title: 'Registers and memory were kept at the failure. Reading them takes the scope “memory”' }, 'with memory'),
    recording?.host && h('span', { title: 'The host that it was recorded on' }, recording.host),
    timeAgo(createdAt, `Stored ${time(createdAt)}`));
}

/**
 * @param {Trace} trace
 * @param {string} tail of the open tab
 * @param {Map<string, string>} visited the last link of each tab, by its path
 */
export function tabBar(trace, tail, visited) {
  return [
    tabsOf(trace).map((tab) => h('a', {
      href: visited.get(tab.path) ?? href(tab.path, { at: tab.tail ? null : -1 }),
      'aria-current': tab.tail === tail ? 'page' : null,
    }, tab.label)),
    facts(trace),
  ];
}

/**
 * Null if there is no such trace.
 * @param {string} id
 * @param {boolean} wait for its indexing to end
 * @param {AbortSignal} signal
 * @returns {Promise<Trace | null>}
 */
export function fetchTrace(id, wait, signal) {
  return get(`/v1/traces/${encodeURIComponent(id)}`, { wait: wait || null }, signal).catch((error) => {
    if (error instanceof Problem && error.status === 404) return null;
    throw error;
  });
}

/** @param {string} id */
export function notFound(id) {
  return empty('There is no such trace',
    h('p', null, h('code', null, id), ' was deleted, has expired, or is on another server.'),
    h('a', { href: '#/' }, 'All traces'));
}

/**
 * @param {Trace} trace
 * @param {() => void} onUploaded
 */
function modulePicker(trace, onUploaded) {
  return filePicker('Upload vmlinux', async (file) => {
    await upload('/v1/modules', { trace: trace.id, systemPath: 'vmlinux' }, file);
    const { state, indexing } = await get(`/v1/traces/${trace.id}`);
    if (state === 'needs-module' && !indexing) throw new Error(`${file.name} is stored, but is not the file that this trace needs.`);
    onUploaded();
    return `${file.name} is stored.`;
  });
}

/**
 * @param {Trace} trace
 * @param {() => void} onQueued
 */
function reindexButton(trace, onQueued) {
  const status = h('div');
  const onclick = () => post(`/v1/traces/${trace.id}/reindex`)
    .then(() => onQueued(), (error) => fill(status, h('p', { class: 'bad', role: 'alert' }, explain(error))));
  return [h('button', { class: 'primary', onclick }, 'Try again'), status];
}

/**
 * For a trace that failed or needs a module.
 * @param {Trace} trace
 * @param {() => void} retry
 */
export function unreadable(trace, retry) {
  const reason = h('p', null, sentence(trace.failure ?? ''));
  if (trace.state === 'needs-module') return empty('This dump needs its vmlinux', reason, modulePicker(trace, retry));
  return empty('This trace could not be indexed', reason, h('p', null, 'What was uploaded is kept.'), reindexButton(trace, retry));
}
