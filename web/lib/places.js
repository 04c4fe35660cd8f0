// A place in a run, as a card that leads to the timeline.
import { get } from './api.js';
import { h } from './dom.js';
import { baseName, functionName } from './format.js';
import { href } from './route.js';

/**
 * @typedef {{ function: string | null, entry?: string, moduleAddress?: string | null, module?: string | null,
 *   file?: string | null, line?: number | null }} Place
 * @typedef {{ tid: number | null, index: number | null }} Moment
 */

/**
 * The folder that the paths of a trace's own files begin with, or null.
 * @param {{ id: string }} trace
 * @param {AbortSignal} signal
 * @returns {Promise<string | null>}
 */
export async function projectRoot({ id }, signal) {
  return (await get(`/v1/traces/${id}/source`, { limit: 1 }, signal)).root;
}

/**
 * Null if the moment is not known.
 * @param {{ id: string }} trace
 * @param {Moment} moment
 */
export function momentLink({ id }, { tid, index }) {
  return index === null ? null : href(`/traces/${id}`, { tid, at: index });
}

/**
 * @param {string} file
 * @param {string | null} root
 */
export function fromRoot(file, root) {
  return root && file.startsWith(`${root}/`) ? file.slice(root.length + 1) : file;
}

/**
 * src/cart.c:16, from the project's root. Without a file, the module.
 * @param {Place} place
 * @param {string | null} root
 */
export function pathLine({ file, line, module }, root) {
  if (!file) return h('span', { class: 'path' }, module);
  const path = fromRoot(file, root);
  const name = baseName(path);
  return h('span', { class: 'path', title: file }, h('span', { class: 'folder' }, path.slice(0, -name.length)), name, line ? `:${line}` : '');
}

/** @param {Place} place */
export function nameOf(place) {
  const address = place.entry ?? place.moduleAddress;
  return address ? functionName(place, address) : place.function ?? 'Code without a symbol';
}

/**
 * A function's name, and where it is.
 * @param {Place} place
 * @param {string | null} root
 */
export function placeTitle(place, root) {
  return h('span', { class: 'place' }, h('strong', null, nameOf(place)), ' ', pathLine(place, root));
}

/** @param {string | null} link */
export function openButton(link) {
  const text = 'Open in timeline';
  return link && h('a', { class: 'button open', href: link, 'aria-label': text }, h('span', null, text));
}

/**
 * What stands in for a listing.
 * @param {Place} place
 */
export function noSource({ file }) {
  return h('p', { class: 'card-note muted' }, file
    ? 'This file was not kept with the trace.'
    : 'This code has no line information, which -g adds.');
}
