// Uploads go one at a time, and outlive the view, so a trace can be read meanwhile.
import { Problem, upload } from '../../lib/api.js';
import { fill, h } from '../../lib/dom.js';
import { bytes, plural } from '../../lib/format.js';
import { icon } from '../../lib/icons.js';
import { href } from '../../lib/route.js';
import { explain } from '../../lib/states.js';
import { droppedMembers, parcels, pickedMembers } from './files.js';

/** A line for each upload. It gets `stored` when one succeeds. */
export const uploadList = h('ul', { class: 'uploads', 'aria-label': 'Uploads' });

let queue = Promise.resolve();

addEventListener('beforeunload', (event) => {
  if (uploadList.querySelector('progress')) event.preventDefault();
});

/** @param {string} label */
function addLine(label) {
  const dismissed = new AbortController();
  const status = h('div', { class: 'upload-status' });
  const line = h('li', null, h('strong', { title: label }, label), status,
    h('button', { class: 'quiet', title: 'Cancel or dismiss', onclick: () => dismissed.abort() }, icon('close')));
  dismissed.signal.addEventListener('abort', () => line.remove());
  uploadList.prepend(line);
  uploadList.scrollTop = 0;
  return { status, signal: dismissed.signal };
}

/** @param {unknown} error */
function refusal(error) {
  // A lone fault of the whole upload says no more than the message.
  const faults = error instanceof Problem && error.errors.some(({ pointer }) => pointer) ? error.errors : [];
  if (!faults.length) return h('div', { class: 'bad', role: 'alert' }, explain(error));
  return h('div', { role: 'alert' },
    h('span', { class: 'bad' }, `Not stored: its description has ${plural(faults.length, 'fault')}`),
    h('dl', { class: 'pairs faults' }, faults.map(({ pointer, detail }) => [
      h('dt', { class: 'mono' }, pointer || '(the whole file)'),
      h('dd', null, detail),
    ])));
}

/**
 * What can be done about a refusal: name one of several descriptions, or try again later.
 * @param {unknown} error
 * @param {(description?: string) => void} retry
 */
function remedy(error, retry) {
  if (!(error instanceof Problem)) return null;
  if (error.code === 'choose-recording') {
    const input = h('input', { required: true, placeholder: 'Path of the description', 'aria-label': 'Description' });
    /** @param {Event} event */
    const onsubmit = (event) => {
      event.preventDefault();
      retry(input.value.trim());
    };
    return h('form', { onsubmit }, input, h('button', null, 'Use this one'));
  }
  return [413, 415, 422].includes(error.status) ? null : h('button', { onclick: () => retry() }, 'Try again');
}

/**
 * @param {import('./files.js').Parcel} parcel
 * @param {ReturnType<typeof addLine>} line
 * @param {string} [description]
 */
function enqueue(parcel, line, description) {
  const { status, signal } = line;
  const bar = h('progress', { value: 0, 'aria-label': parcel.label });
  const text = h('span', { class: 'muted' }, `${bytes(parcel.bytes)}, waiting`);
  fill(status, bar, text);
  /** @type {(sent: number, total: number) => void} */
  const onProgress = (sent, total) => {
    bar.value = sent / (total || 1);
    fill(text, sent < total ? `${bytes(sent)} of ${bytes(total)}` : 'Checking…');
  };
  queue = queue.then(async () => {
    try {
      const trace = await upload('/v1/traces', { description }, parcel.body, { signal, onProgress });
      fill(status, h('span', { role: 'status' }, 'Stored as ', h('a', { href: href(`/traces/${trace.id}`) }, trace.name)));
      uploadList.dispatchEvent(new Event('stored'));
    } catch (error) {
      fill(status, refusal(error), remedy(error, (chosen = description) => enqueue(parcel, line, chosen)));
    }
  });
}

/** @param {import('./files.js').Member[]} members */
async function send(members) {
  for (const parcel of await parcels(members)) enqueue(parcel, addLine(parcel.label));
}

export function uploadButtons() {
  const files = h('input', { type: 'file', hidden: true, multiple: true });
  const folder = h('input', { type: 'file', hidden: true, webkitdirectory: true });
  for (const input of [files, folder]) {
    input.addEventListener('change', () => {
      send(pickedMembers(input.files));
      input.value = '';
    });
  }
  return [
    h('button', { onclick: () => folder.click() }, 'Upload folder'),
    h('button', { class: 'primary', onclick: () => files.click() }, icon('upload'), 'Upload files'),
    files, folder,
  ];
}

/**
 * Takes files that are dropped anywhere on the page, until `signal` aborts.
 * @param {AbortSignal} signal
 * @returns the hint that shows during a drag
 */
export function dropZone(signal) {
  const hint = h('div', { class: 'drop-hint', hidden: true }, 'Drop to upload');
  addEventListener('dragover', (event) => {
    if (!event.dataTransfer?.types.includes('Files')) return;
    event.preventDefault();
    hint.hidden = false;
  }, { signal });
  addEventListener('dragleave', (event) => { hint.hidden ||= !event.relatedTarget; }, { signal });
  addEventListener('drop', (event) => {
    hint.hidden = true;
    if (!event.dataTransfer?.types.includes('Files')) return;
    event.preventDefault();
    droppedMembers(event.dataTransfer).then(send, (error) => fill(addLine('Dropped folder').status, refusal(error)));
  }, { signal });
  return hint;
}
