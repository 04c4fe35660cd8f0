// Source text, with line numbers and colours.
import { h } from './dom.js';
import { tokenise } from './syntax.js';

/**
 * @typedef {object} Line
 * @property {number | null} number
 * @property {string} text
 * @property {'current' | 'failed' | 'suspect' | 'taken' | 'added' | 'removed' | 'idle' | null} [mark]
 * @property {string | null} [gutter] such as a count, after the number
 * @property {import('./dom.js').Child} [note] after the text
 * @property {string | null} [href] makes the line a link
 * @property {string | null} [title]
 */

/**
 * One line, for a `.listing`. Its mark is the attribute `data-mark`, which may be changed later.
 * @param {Line} line
 * @param {import('./syntax.js').Token[]} tokens
 */
export function listingLine({ number, mark, gutter, note, href, title }, tokens) {
  return h(href ? 'a' : 'div', { class: 'listing-line', 'data-line': number, 'data-mark': mark, href, title, draggable: href && 'false' },
    h('span', { class: 'listing-number' }, number),
    gutter !== undefined && h('span', { class: 'listing-gutter' }, gutter),
    h('code', null, tokens.map(({ text, kind }) => kind ? h('span', { class: `syntax-${kind}` }, text) : text)),
    note && h('span', { class: 'listing-note' }, note));
}

/**
 * Without the indentation that all of them have.
 * @param {string[]} texts
 */
function dedented(texts) {
  const indents = texts.filter((text) => text.trim()).map((text) => text.slice(0, text.search(/\S/)));
  let common = indents[0] ?? '';
  for (const indent of indents) while (!indent.startsWith(common)) common = common.slice(0, -1);
  return texts.map((text) => text.slice(common.length));
}

/**
 * @param {Line[]} lines
 * @param {string | null} file
 * @param {{ excerpt?: boolean }} [options] an excerpt loses its common indentation, and wraps its long lines
 */
export function listing(lines, file, { excerpt = false } = {}) {
  const texts = lines.map(({ text }) => text);
  const tokens = tokenise(excerpt ? dedented(texts) : texts, file);
  const element = h('div', { class: excerpt ? 'listing excerpt' : 'listing' }, lines.map((line, at) => listingLine(line, tokens[at])));
  element.style.setProperty('--digits', String(Math.max(3, String(lines.findLast(({ number }) => number)?.number ?? 0).length)));
  return element;
}

/**
 * Why the kept text may not be what was compiled, or nothing.
 * @param {string | null | undefined} stale
 */
export function staleBadge(stale) {
  if (!stale) return null;
  const [text, title] = stale === 'differs'
    ? ['not what was compiled', 'The file differs from the one that the debug information describes, so lines may be off']
    : ['newer than the build', 'The file was written after the program was built, so lines may be off'];
  return h('span', { class: 'badge warn', title }, text);
}
