// Gives a trace the programs, libraries and debug files that it lacks.
import { upload } from '../lib/api.js';
import { dialog } from '../lib/dialog.js';
import { fill, h } from '../lib/dom.js';
import { plural } from '../lib/format.js';
import { getAll } from '../lib/pages.js';
import { explain, loading } from '../lib/states.js';

/**
 * @typedef {import('../lib/api.js').Trace} Trace
 * @typedef {{ name: string, systemPath: string, buildId: string | null, own: boolean, present: boolean, hasDebugInfo: boolean }} Module
 */

/**
 * A button that picks a file, and the place that tells how sending it went.
 * @param {string} label
 * @param {(file: File) => Promise<string>} send gives what to say
 */
export function filePicker(label, send) {
  const status = h('div', { class: 'picked' });
  const input = h('input', { type: 'file', hidden: true });
  input.addEventListener('change', async () => {
    const file = input.files?.[0];
    if (!file) return;
    input.value = '';
    fill(status, loading(`Uploading ${file.name}…`));
    fill(status, await send(file).then(
      (text) => h('p', { role: 'status' }, text),
      (error) => h('p', { class: 'bad', role: 'alert' }, explain(error))));
  });
  return [h('button', { type: 'button', onclick: () => input.click() }, label), input, status];
}

/**
 * @param {Trace} trace
 * @param {() => void} onChanged called when the dialog closes, if a file was stored
 */
export async function showBinaries(trace, onChanged) {
  const closed = new AbortController();
  let hasChanged = false;
  /** @type {(file: File, systemPath: string | null) => Promise<string>} A build id finds its module by itself. */
  const send = async (file, systemPath) => {
    const { reindexedTraces } = await upload('/v1/modules', { trace: systemPath && trace.id, systemPath }, file);
    if (!reindexedTraces) throw new Error(`${file.name} is stored, but no trace lacked it. Is it of another build?`);
    hasChanged = true;
    return `${file.name} is stored. ${plural(reindexedTraces, 'trace')} will be indexed again.`;
  };
  /** @param {Module} module */
  const row = ({ systemPath, buildId, present }) => h('li', { 'aria-label': systemPath },
    h('div', null, h('code', null, systemPath), ' ', h('span', { class: 'badge warn' }, present ? 'no debug information' : 'missing'),
      buildId && h('div', { class: 'muted' }, 'Build id ', h('code', null, buildId))),
    filePicker('Upload', (file) => send(file, buildId ? null : systemPath)));

  const lacking = h('div', null, loading());
  getAll(`/v1/traces/${trace.id}/modules`, 'modules', {}, closed.signal).then((/** @type {Module[]} */ modules) => {
    const wanted = modules.filter(({ present, own, hasDebugInfo }) => !present || (own && !hasDebugInfo));
    fill(lacking, wanted.length ? h('ul', { class: 'binaries' }, wanted.map(row)) : h('p', null, 'None of the modules that it lists is missing.'));
  }, (error) => fill(lacking, h('p', { class: 'bad', role: 'alert' }, explain(error))));

  await dialog({ title: 'Binaries that this trace lacks' }, lacking, h('ul', { class: 'binaries' },
    h('li', null, h('span', { class: 'muted' }, 'Any other program, library or debug file'), filePicker('Upload another', (file) => send(file, null)))));
  closed.abort();
  if (hasChanged) onChanged();
}
