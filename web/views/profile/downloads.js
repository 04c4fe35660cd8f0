// The profile's downloads. One that would be empty or huge says so first.
import { download, getText } from '../../lib/api.js';
import { saveButton } from '../../lib/controls.js';
import { dialog } from '../../lib/dialog.js';
import { h } from '../../lib/dom.js';
import { bytes, count, plural } from '../../lib/format.js';
import { current } from '../../lib/route.js';

/** @typedef {import('./functions.js').Row} Row */

// A call's two events, with a name of ordinary length.
const BYTES_PER_CALL = 200;
const COMFORTABLE_BYTES = 100 << 20;

/** Roughly the most that an export can take: long calls must fit in their function's total. @param {Row[]} rows @param {number} shortest */
function exportBytes(rows, shortest) {
  return BYTES_PER_CALL * rows.reduce((sum, row) => sum + Math.min(row.calls, Math.floor(row.totalInstructions / shortest)), 0);
}

/** The length of the shortest call to export, or null if the user declines. @param {Row[]} rows */
async function chooseShortest(rows) {
  if (exportBytes(rows, 1) <= COMFORTABLE_BYTES) return 1;
  const lengths = [1];
  for (let length = 100; exportBytes(rows, length / 100) > COMFORTABLE_BYTES; length *= 10) lengths.push(length);
  const advised = lengths.find((length) => exportBytes(rows, length) <= COMFORTABLE_BYTES);
  const select = h('select', { 'aria-label': 'Calls to keep' }, lengths.map((length) => h('option', { value: length, selected: length === advised },
    length === 1 ? `Every call: about ${bytes(exportBytes(rows, 1))}`
      : `Calls of ${count(length)} instructions or more: up to about ${bytes(exportBytes(rows, length))}`)));
  const calls = rows.reduce((sum, row) => sum + row.calls, 0);
  const confirmed = await dialog({ title: 'This export is large', action: 'Download' },
    h('p', null, `With all ${plural(calls, 'call')} it takes about ${bytes(exportBytes(rows, 1))}, which a browser may not be able to open. `,
      'Leave out the short calls, or choose one thread.'), select);
  return confirmed ? Number(select.value) : null;
}

/**
 * @param {import('../../lib/api.js').Trace} trace
 * @param {() => Row[]} rows of the chosen thread
 */
export function downloads({ id, name }, rows) {
  const path = `/v1/traces/${id}`;
  const chosen = () => ({ tid: current().query.get('tid'), module: current().query.get('module') });

  async function coverage() {
    const { module } = chosen();
    if (await getText(`${path}/coverage`, { module })) return download(`${path}/coverage`, { module }, `${name}.info`);
    return dialog({ title: 'There is no coverage to save' },
      h('p', null, `No code that ran in ${module ?? 'this trace'} has source lines. `,
        'Build it with ', h('code', null, '-g'), ', or upload its debug file with the Binaries button at the top.'));
  }

  async function folded() {
    const { module } = chosen();
    if (rows().some((row) => !module || row.module === module)) return download(`${path}/profile`, { format: 'folded', ...chosen() }, `${name}.folded`);
    return dialog({ title: 'There are no stacks to save' }, h('p', null, 'Nothing ran in the chosen thread and module.'));
  }

  async function perfetto() {
    const shortest = await chooseShortest(rows());
    if (shortest) await download(`${path}/export`, { tid: chosen().tid, minInstructions: shortest > 1 ? shortest : null }, `${name}.json`);
  }

  return [
    saveButton('Folded stacks', 'For flamegraph.pl and speedscope', folded),
    saveButton('Coverage', 'An lcov tracefile, of all threads', coverage),
    saveButton('Perfetto', 'The calls over time, for the Perfetto UI', perfetto),
  ];
}
