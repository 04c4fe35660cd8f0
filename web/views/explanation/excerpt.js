// The lines around a place, with the edit that was made there.
import { h } from '../../lib/dom.js';
import { plural } from '../../lib/format.js';
import { listing, staleBadge } from '../../lib/listing.js';
import { noSource } from '../../lib/places.js';

/**
 * @typedef {import('../../lib/listing.js').Line} Line
 * @typedef {{ line: number, count: number, former: string[] | null }} Edit
 * @typedef {import('../../lib/places.js').Place & import('../../lib/places.js').Moment
 *   & { source: { firstLine: number, lines: string[], stale: string | null } | null, edit?: Edit | null }} Quoted
 */

/**
 * Puts the former lines before those that took their place. An edit that lies elsewhere changes nothing.
 * @param {Line[]} lines
 * @param {number} first
 * @param {Edit} edit
 */
function showEdit(lines, first, { line, count, former }) {
  const [from, to] = [line - first, line + count - first];
  if (count ? to <= 0 || from >= lines.length : from < 0 || from > lines.length) return false;
  for (const each of lines.slice(Math.max(from, 0), to)) Object.assign(each, { mark: each.mark ?? 'added', isNew: true });
  /** @type {Line[]} */
  const removed = (former ?? []).map((text) => ({ number: null, text, mark: 'removed', title: 'As it was in the baseline' }));
  lines.splice(Math.max(from, 0), 0, ...removed);
  return true;
}

/**
 * @param {Edit} edit
 * @param {string | null} file
 */
function distantEdit({ line, count, former }, file) {
  return [
    h('p', { class: 'card-note muted' },
      count ? `Since the baseline, ${plural(count, 'line')} changed at line ${line}.` : `Since the baseline, code was deleted before line ${line}.`),
    Boolean(former?.length) && listing((former ?? []).map((text) => ({ number: null, text, mark: 'removed' })), file, { excerpt: true }),
  ];
}

/**
 * @param {Quoted} place
 * @param {Line['mark']} mark
 * @param {string | null} href of its line
 */
export function excerpt(place, mark, href) {
  const { source, edit, file = null } = place;
  if (!source) return [noSource(place)];
  /** @type {Line[]} */
  const lines = source.lines.map((text, at) => ({ number: source.firstLine + at, text }));
  Object.assign(lines[Number(place.line) - source.firstLine], { mark, href, title: href && 'Open the timeline at this moment' });
  const isDistant = edit && !showEdit(lines, source.firstLine, edit);
  while (!lines[0].mark && !lines[0].text.trim()) lines.shift();
  while (!lines[lines.length - 1].mark && !lines[lines.length - 1].text.trim()) lines.pop();
  return [
    listing(lines, file, { excerpt: true }),
    source.stale && h('p', { class: 'card-note muted' }, 'This text is ', staleBadge(source.stale), ', so its lines may be off.'),
    ...isDistant ? distantEdit(edit, file) : [],
  ];
}
