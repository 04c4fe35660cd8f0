// A failure in a few words, for lists.
import { h } from './dom.js';
import { fileLine } from './format.js';

/**
 * @typedef {object} Finding
 * @property {string} signature
 * @property {string | null} test
 * @property {string} kind
 * @property {string | null} message
 * @property {string | null} function
 * @property {string | null} file
 * @property {number | null} line
 */

/**
 * Its place and its message.
 * @param {Finding} finding
 * @param {boolean} namesTest
 */
export function findingText(finding, namesTest) {
  const { test, message, file, function: name } = finding;
  const place = [fileLine(finding), name !== test && name].filter(Boolean).join(' in ');
  const title = namesTest && test;
  if (!title && !place && !message) return null;
  return h('div', { class: 'finding' },
    h('div', { title: file }, title && [h('strong', null, title), ' '], h('span', { class: 'muted' }, place)),
    h('div', { title: message }, message));
}
