// A trace's badges and actions, for the list and for the title bar.
import { download, patch, remove } from './api.js';
import { dialog } from './dialog.js';
import { h } from './dom.js';
import { bytes, plural, sentence } from './format.js';
import { icon } from './icons.js';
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
export function outcomeBadge({ recording, signal, exitStatus }) {
  if (recording?.timedOut) return badge('bad', 'timed out');
  if (signal) return badge('bad', signal, 'The signal that ended the program');
  return exitStatus === null ? null : badge(exitStatus ? 'bad' : 'good', `exit ${exitStatus}`);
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
 */
export function tagLinks({ tags }) {
  return Object.entries(tags).map(([key, value]) =>
    h('a', { class: 'badge tag', href: href('/', { tag: `${key}:${value}` }), title: `${key}:${value}` },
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
 * Pin, download and delete. Pinning updates `trace`.
 * @param {Trace} trace
 * @param {() => void} onDeleted
 */
export function actions(trace, onDeleted) {
  const path = `/v1/traces/${trace.id}`;
  const pin = actionButton('pin', 'Pin', async () => {
    trace.pinned = (await patch(path, { pinned: !trace.pinned })).pinned;
    pin.ariaPressed = String(trace.pinned);
  });
  pin.ariaPressed = String(trace.pinned);
  pin.title = 'Pin: a pinned trace never expires. After an unpin, there is time to pin it again';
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
  return h('span', { class: 'actions' }, pin, save, erase);
}
