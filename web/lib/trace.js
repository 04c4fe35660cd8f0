// A trace's badges and actions, for the list and for the title bar.
import { download, get, patch, remove } from './api.js';
import { dialog } from './dialog.js';
import { h } from './dom.js';
import { bytes, plural, sentence, time } from './format.js';
import { icon } from './icons.js';
import { editLabels } from './labels.js';
import { href } from './route.js';
import { explain } from './states.js';

/** @typedef {import('./api.js').Trace} Trace */

/**
 * @param {string} tone
 * @param {string} text
 * @param {string | null} [title]
 */
const badge = (tone, text, title) => h('span', { class: `badge ${tone}`, title }, text);

/**
 * Nothing for a trace that is simply ready.
 * @param {Trace} trace
 */
export function stateBadge({ state, indexing, failure }) {
  if (indexing || state === 'indexing') return badge('accent', 'indexing');
  if (state === 'needs-module') return badge('warn', 'needs vmlinux', failure && sentence(failure));
  return state === 'failed' ? badge('bad', 'indexing failed', failure && sentence(failure)) : null;
}

/** @param {Trace} trace */
export function outcomeBadge({ outcome, recording, signal, exitStatus }) {
  const tone = { passed: 'good', failed: 'bad', unknown: '' }[outcome];
  if (recording?.timedOut) return badge(tone, 'timed out');
  if (signal) return badge(tone, signal, 'The signal that ended the program');
  return exitStatus === null ? null : badge(tone, `exit ${exitStatus}`);
}

const SOFTWARE_KINDS = new Map([['translator', 'software PT'], ['emulator', 'emulated PT']]);

/** @param {Trace} trace */
export function kindName({ kind, recording }) {
  if (kind === 'intel-pt') return SOFTWARE_KINDS.get(recording?.backend ?? '') ?? 'Intel PT';
  return kind === 'kernel-dump' ? 'kernel dump' : kind;
}

/**
 * Without a PT trace's binaries, which an upload leaves out if the server has them.
 * @param {Trace} trace
 */
export function dataSize({ kind, traceBytes, sizeBytes }) {
  return bytes(kind === 'intel-pt' ? traceBytes : sizeBytes);
}

/** @param {Trace} trace */
export function warningsButton({ name, warnings }) {
  if (!warnings.length) return null;
  const title = plural(warnings.length, 'warning');
  const open = () => dialog({ title: `${title} about ${name}` },
    h('dl', { class: 'pairs' }, warnings.map(({ code, detail }) => [
      h('dt', null, badge('warn', code)),
      h('dd', null, sentence(detail)),
    ])));
  return h('button', { class: 'badge warn', onclick: open }, icon('warning'), title);
}

/**
 * Each leads to the traces that have it.
 * @param {Trace} trace
 * @param {(tag: string) => string} [target]
 */
export function tagLinks({ tags }, target = (tag) => href('/', { tag })) {
  return Object.entries(tags).map(([key, value]) =>
    h('a', { class: 'badge tag', href: target(`${key}:${value}`), title: `${key}:${value}` },
      h('span', null, h('span', { class: 'muted' }, `${key}:`), value)));
}

/**
 * @param {import('./icons.js').IconName} name
 * @param {string} label
 * @param {() => Promise<unknown>} action
 */
export function actionButton(name, label, action) {
  const button = h('button', { class: 'quiet', title: label, 'aria-label': label }, icon(name));
  button.addEventListener('click', async () => {
    if (button.ariaBusy) return;
    button.ariaBusy = 'true';
    await action().catch((error) => dialog({ title: `${label} failed` }, h('p', { role: 'alert' }, explain(error))));
    button.ariaBusy = null;
  });
  return button;
}

/**
 * Asks first if only the pin keeps the trace.
 * @param {Trace} trace
 */
async function mayUnpin({ id, name }) {
  const { overdue, dueAt, graceSeconds } = await get(`/v1/traces/${id}/expiry`);
  const grace = graceSeconds < 120 ? plural(graceSeconds, 'second') : plural(Math.floor(graceSeconds / 60), 'minute');
  return !overdue || dialog({ title: 'Unpin a trace that has expired?', action: 'Unpin', danger: true },
    h('p', null, h('strong', null, name), ` was due to go on ${time(dueAt)}, and only its pin keeps it. It will be deleted `,
      graceSeconds ? `in ${grace}, unless it is pinned again.` : 'at once.'));
}

/**
 * Edit, pin, download and delete. The first two update `trace`.
 * @param {Trace} trace
 * @param {() => void} onDeleted
 * @param {() => void} onEdited
 */
export function actions(trace, onDeleted, onEdited) {
  const path = `/v1/traces/${trace.id}`;
  const edit = actionButton('edit', 'Edit name and tags', async () => await editLabels(trace) && onEdited());
  const pin = actionButton('pin', 'Pin', async () => {
    if (trace.pinned && !await mayUnpin(trace)) return;
    trace.pinned = (await patch(path, { pinned: !trace.pinned })).pinned;
    pin.ariaPressed = String(trace.pinned);
  });
  pin.ariaPressed = String(trace.pinned);
  pin.title = 'Pin: a pinned trace never expires';
  // A dump is a machine's whole memory, which only an admin may have.
  const save = trace.kind === 'kernel-dump' && trace.state === 'ready'
    ? actionButton('download', 'Download the flight recorder', () => download(`${path}/tracing`, { metadata: true, symbols: true }))
    : actionButton('download', 'Download', () => download(`${path}/bundle`, { format: 'tar.gz' }));
  const erase = actionButton('delete', 'Delete', async () => {
    const confirmed = await dialog({ title: 'Delete this trace?', action: 'Delete', danger: true },
      h('p', null, h('strong', null, trace.name), trace.pinned && ', which is pinned,',
        ' will be deleted for everyone. This cannot be undone.'));
    if (!confirmed) return;
    await remove(path, { evenIfPinned: trace.pinned });
    onDeleted();
  });
  return h('span', { class: 'actions' }, edit, pin, save, erase);
}
