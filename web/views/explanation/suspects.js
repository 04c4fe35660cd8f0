// The lines that most likely caused the failure.
import { h } from '../../lib/dom.js';
import { plural, sentence } from '../../lib/format.js';
import { icon } from '../../lib/icons.js';
import { momentLink, openButton, placeTitle } from '../../lib/places.js';
import { excerpt } from './excerpt.js';

/**
 * @typedef {import('./view.js').Page} Page
 * @typedef {import('./excerpt.js').Quoted & { reasons: import('./view.js').Remark[] }} Suspect
 */

const SHOWN = 3;

/**
 * @param {Page} page
 * @param {Suspect} suspect
 * @param {number} rank from 1
 */
function card({ trace, root }, suspect, rank) {
  const link = momentLink(trace, suspect);
  return h('article', { class: 'card suspect', 'aria-label': `Suspect ${rank}`, 'data-rank': rank },
    h('header', null, h('span', { class: 'rank' }, rank), placeTitle(suspect, root), openButton(link)),
    suspect.reasons.length > 0 && h('ul', { class: 'reasons' }, suspect.reasons.map(({ detail }) => h('li', null, detail))),
    excerpt(suspect, 'suspect', link));
}

/**
 * @param {Page} page
 * @param {Suspect[]} suspects
 * @param {import('./view.js').Remark[]} notes
 */
export function suspectList(page, suspects, notes) {
  if (!suspects.length && !notes.length) return null;
  const cards = suspects.map((suspect, at) => card(page, suspect, at + 1));
  return h('section', { 'aria-label': 'Suspects' },
    h('h3', null, 'What may have caused it', h('span', { class: 'muted' }, suspects.length > 1 && 'the likeliest first')),
    notes.length > 0 && h('ul', { class: 'notes', 'aria-label': 'Notes' }, notes.map(({ detail }) => h('li', null, icon('warning'), sentence(detail)))),
    cards.slice(0, SHOWN),
    cards.length > SHOWN && h('details', { class: 'further' },
      h('summary', null, plural(cards.length - SHOWN, 'less likely suspect')), cards.slice(SHOWN)));
}
