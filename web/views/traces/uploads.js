// Uploads go one at a time, and outlive the view, so a trace can be read meanwhile.
import { Problem, remove, upload } from '../../lib/api.js';
import { fill, h } from '../../lib/dom.js';
import { bytes, count, plural } from '../../lib/format.js';
import { icon } from '../../lib/icons.js';
import { editLabels } from '../../lib/labels.js';
import { href } from '../../lib/route.js';
import { explain } from '../../lib/states.js';
import { contentsOf, droppedMembers, parcels, pickedMembers } from './files.js';

/**
 * @typedef {import('../../lib/api.js').Trace} Trace
 * @typedef {import('./files.js').Parcel} Parcel
 * @typedef {{ parcel: Parcel, line: ReturnType<typeof addLine>, key: string, description?: string }} Job
 * Each try of a job has its `key`, so that the server stores it once.
 */

/** More than a fast network carries between two reports of progress. */
const POINT_OF_NO_RETURN_BYTES = 8 << 20;

/** A line for each upload. It gets `changed` when the list of traces may have. */
export const uploadList = h('ul', { class: 'uploads', 'aria-label': 'Uploads' });

let queue = Promise.resolve();

addEventListener('beforeunload', (event) => {
  if (uploadList.querySelector('progress')) event.preventDefault();
});

/** @param {string} label */
function addLine(label) {
  const status = h('div', { class: 'upload-status' });
  const close = h('button', { class: 'quiet', title: 'Cancel or dismiss' }, icon('close'));
  const element = h('li', null, h('strong', { title: label }, label), status, close);
  close.onclick = () => element.remove();
  uploadList.prepend(element);
  uploadList.scrollTop = 0;
  return { element, status, close };
}

const announce = () => uploadList.dispatchEvent(new Event('changed'));

/**
 * A lone fault of the whole upload says no more than the message.
 * @param {unknown} error
 */
function faultsOf(error) {
  return error instanceof Problem && error.errors.some(({ pointer }) => pointer) ? error.errors : [];
}

/** @param {unknown} error */
function refusal(error) {
  const faults = faultsOf(error);
  if (!faults.length) return h('div', { class: 'bad', role: 'alert' }, explain(error));
  return h('div', { role: 'alert' },
    h('span', { class: 'bad' }, `Not stored: its description has ${plural(faults.length, 'fault')}`),
    h('dl', { class: 'pairs faults' }, faults.map(({ pointer, detail }) => [
      h('dt', { class: 'mono' }, pointer || '(the whole file)'),
      h('dd', null, detail),
    ])));
}

/** @param {(description: string) => void} choose */
function descriptionForm(choose) {
  const input = h('input', { required: true, placeholder: 'Path of the description', 'aria-label': 'Description' });
  /** @param {Event} event */
  const onsubmit = (event) => {
    event.preventDefault();
    choose(input.value.trim());
  };
  return h('form', { onsubmit }, input, h('button', null, 'Use this one'));
}

/**
 * What can be done about a refusal: send a folder's contents apart, name one of several
 * descriptions, or try again later.
 * @param {unknown} error
 * @param {Job} job
 */
function remedies(error, job) {
  if (!(error instanceof Problem)) return null;
  if (![413, 415, 422].includes(error.status)) return h('button', { onclick: () => enqueue(job) }, 'Try again');
  const contents = faultsOf(error).length ? [] : contentsOf(job.parcel);
  const sendApart = () => {
    job.line.element.remove();
    contents.forEach(start);
  };
  return [
    contents.length > 0 && h('button', { onclick: sendApart }, `Upload the ${count(contents.length)} things in it as a trace each`),
    error.code === 'choose-recording' && descriptionForm((description) => enqueue({ ...job, description })),
  ];
}

/** @param {Trace} trace */
function receipt(trace) {
  const link = h('a', { href: href(`/traces/${trace.id}`) }, trace.name);
  const onclick = async () => {
    if (!await editLabels(trace)) return;
    fill(link, trace.name);
    announce();
  };
  return [h('span', { role: 'status' }, 'Stored as ', link), h('button', { onclick }, 'Name and tags')];
}

/**
 * Gives the stored trace. Once nearly all is sent, the server stores it whether or not anyone waits,
 * so a cancellation then lets it end, and deletes it.
 * @param {Job} job
 * @param {AbortSignal} cancelled
 * @param {(sent: number, total: number) => void} showProgress
 * @returns {Promise<Trace | null>} null if it was cancelled, and nothing is stored
 */
async function transfer({ parcel, key, description }, cancelled, showProgress) {
  if (cancelled.aborted) return null;
  const cut = new AbortController();
  let unsent = parcel.bytes;
  cancelled.addEventListener('abort', () => unsent > POINT_OF_NO_RETURN_BYTES && cut.abort());
  /** @type {typeof showProgress} */
  const onProgress = (sent, total) => {
    unsent = total - sent;
    showProgress(sent, total);
  };
  /** @type {Trace | null} */
  const trace = await upload('/v1/traces', { description }, parcel.body, { signal: cut.signal, onProgress, headers: { 'Idempotency-Key': key } })
    .catch((error) => {
      // With no answer, it is not known whether the trace is stored.
      if (cut.signal.aborted || (cancelled.aborted && error.status)) return null;
      throw error;
    });
  if (!trace || !cancelled.aborted) return trace;
  await remove(`/v1/traces/${trace.id}`, { evenIfPinned: true }).catch((error) => {
    throw new Error(`It was too late to cancel, and “${trace.name}” could not be deleted. ${explain(error)}`);
  });
  return null;
}

/** @param {Job} job */
function enqueue(job) {
  const { parcel, line } = job;
  const bar = h('progress', { value: 0, 'aria-label': parcel.label });
  const text = h('span', { class: 'muted' }, `${bytes(parcel.bytes)}, waiting`);
  fill(line.status, bar, text);
  const cancel = new AbortController();
  const dismiss = () => line.element.remove();
  line.close.onclick = () => {
    cancel.abort();
    dismiss();
  };
  queue = queue.then(async () => {
    line.close.onclick = () => {
      cancel.abort();
      fill(text, 'Cancelling…');
    };
    try {
      const trace = await transfer(job, cancel.signal, (sent, total) => {
        bar.value = sent / (total || 1);
        if (!cancel.signal.aborted) fill(text, sent < total ? `${bytes(sent)} of ${bytes(total)}` : 'Checking…');
      });
      if (trace) fill(line.status, receipt(trace));
      else dismiss();
    } catch (error) {
      fill(line.status, refusal(error), remedies(error, job));
    }
    line.close.onclick = dismiss;
    announce();
  });
}

/** @param {Parcel} parcel */
function start(parcel) {
  // A page that came by plain HTTP has no randomUUID().
  const key = `dashboard-${crypto.getRandomValues(new Uint32Array(4)).join('-')}`;
  enqueue({ parcel, line: addLine(parcel.label), key });
}

/** @param {import('./files.js').Member[]} members */
async function send(members) {
  (await parcels(members)).forEach(start);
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
