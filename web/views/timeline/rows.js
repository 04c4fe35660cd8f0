// The rows of the instruction list.
import { h } from '../../lib/dom.js';
import { baseName, count, functionName } from '../../lib/format.js';

/** @typedef {import('./instructions.js').Instruction} Instruction */

export function headingRow() {
  const names = ['Index', 'Function', 'Source', 'Address', 'Instruction'];
  return h('div', { class: 'tl-row tl-heading' }, ...names.map((name) => h('span', null, name)));
}

/** All the events between two instructions, gaps first. @param {import('./instructions.js').TraceEvent[]} events */
export function eventRow(events) {
  const gap = events.find((event) => event.kind === 'error');
  const { kind, cause, detail } = gap ?? events[0];
  const what = gap ? `Gap (${cause})` : kind;
  const more = events.length > 1 ? `, and ${count(events.length - 1)} more` : '';
  const text = `${what}${detail ? `: ${detail}` : ''}${more}`;
  return h('div', { class: `tl-event${gap ? ' gap' : ''}`, title: text }, text);
}

/** @param {number} index */
export function pendingRow(index) {
  return h('div', { class: 'tl-row', role: 'option' }, h('span', null, count(index)));
}

/**
 * The function and the line are written only where they change.
 * @param {Instruction} now
 * @param {Instruction | undefined} above
 * @param {import('../../lib/palette.js').Palette} palette
 */
export function instructionRow(now, above, palette) {
  const newFunction = !above || above.entry !== now.entry || above.module !== now.module;
  const newLine = newFunction || above.line !== now.line || above.file !== now.file;
  const name = newFunction ? [functionName(now, now.entry), now.function && h('small', null, ` ${now.module}`)] : [];
  const source = newLine && now.file ? [h('span', null, baseName(now.file)), `:${now.line ?? '?'}`] : [];
  const [, mnemonic, operands] = /^(\S*)\s*(.*)$/.exec(now.text ?? '') ?? [];
  const row = h(
    'div',
    { class: 'tl-row', role: 'option' },
    h('span', null, count(now.index)),
    h('span', { class: 'tl-function', title: functionName(now, now.entry) }, ...name),
    h('span', { class: 'tl-source', title: now.file }, source),
    h('span', { class: 'muted' }, now.address),
    h('span', { title: now.text }, h('b', { class: now.kind === 'other' ? '' : 'branch' }, mnemonic), ' ', operands),
  );
  row.classList.toggle('new-function', newFunction);
  row.classList.toggle('new-line', newLine);
  row.classList.toggle('system', palette.isSystem(now.module));
  row.style.setProperty('--light', palette.colour(now.module, now.function ?? now.entry, false));
  row.style.setProperty('--dark', palette.colour(now.module, now.function ?? now.entry, true));
  return row;
}
