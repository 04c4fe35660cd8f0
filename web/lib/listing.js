// Source text, with line numbers and colours.
import { h } from './dom.js';
import { tokenise } from './syntax.js';

/**
 * @typedef {object} Line
 * @property {number | null} number
 * @property {string} text
 * @property {'current' | 'failed' | 'suspect' | 'taken' | 'added' | 'removed' | 'idle' | null} [mark]
 * @property {boolean} [isNew] the run that it is compared with has no such line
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
function listingLine({ number, mark, isNew, gutter, note, href, title }, tokens) {
  return h(href ? 'a' : 'div', { class: 'listing-line', 'data-line': number, 'data-mark': mark, 'data-new': isNew, href, title },
    h('span', { class: 'listing-number' }, number),
    gutter !== undefined && h('span', { class: 'listing-gutter' }, gutter),
    h('code', null, tokens.map(({ text, kind }) => kind ? h('span', { class: `syntax-${kind}` }, text) : text)),
    note && h('span', { class: 'listing-note' }, note));
}

/** @param {string} text */
const indentOf = (text) => text.search(/\S/);

/**
 * Without the indentation that all of them have.
 * @param {string[]} texts
 */
function dedented(texts) {
  const spaced = texts.map((text) => text.replace(/^[ \t]+/, (indent) => indent.replace(/ {0,3}\t/g, '    ')));
  const common = Math.min(...spaced.map(indentOf).filter((indent) => indent >= 0));
  return spaced.map((text) => text.slice(common));
}

/**
 * @param {Line[]} lines
 * @param {string | null} file
 * @param {{ excerpt?: boolean }} [options] an excerpt loses its common indentation, and wraps its long lines
 */
export function listing(lines, file, { excerpt = false } = {}) {
  const given = lines.map(({ text }) => text);
  const texts = excerpt ? dedented(given) : given;
  const rows = tokenise(texts, file).map((tokens, at) => listingLine(lines[at], tokens));
  if (excerpt) rows.forEach((row, at) => row.style.setProperty('--indent', String(indentOf(texts[at]))));
  const element = h('div', { class: excerpt ? 'listing excerpt' : 'listing' }, rows);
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
