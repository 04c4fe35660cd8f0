// What failed, and where.
import { callerList } from '../../lib/callers.js';
import { h } from '../../lib/dom.js';
import { count, plural } from '../../lib/format.js';
import { momentLink, openButton, placeTitle } from '../../lib/places.js';
import { excerpt } from './excerpt.js';
import { valueList } from './values.js';

/**
 * @typedef {import('./view.js').Page} Page
 * @typedef {import('./excerpt.js').Quoted
 *   & { stack: import('../../lib/frames.js').Frame[], frame: number | null, stackComplete: boolean }} Stacked
 * @typedef {Stacked & { test: string | null, kind: string, message: string, inferred: boolean,
 *   related: (Stacked & { role: string })[] }} Failure
 */

/** @type {Record<string, string>} */
const KINDS = {
  check: 'A check failed',
  crash: 'The program crashed',
  exception: 'An exception was not caught',
  panic: 'The program panicked',
  sanitizer: 'A sanitizer found an error',
  hang: 'The program hung',
  exit: 'The program ended with an error',
};

/** @type {Record<string, string>} */
const ROLES = { free: 'It was freed here', allocation: 'It was allocated here', race: 'It raced with this access' };

const MESSAGE_LINES = 8;
const MESSAGE_CHARACTERS = 700;

/** @param {Failure} failure */
export function kindText({ kind, inferred }) {
  return inferred && kind === 'check' ? 'A check seems to have failed' : KINDS[kind] ?? kind;
}

/**
 * How the system's code exits says nothing.
 * @param {Failure} failure
 */
function hasPlace({ index, kind, stack, frame }) {
  return index !== null && (kind !== 'exit' || stack[frame ?? 0].own);
}

/**
 * A long one is cut, until it is asked for.
 * @param {string} message
 */
export function messageBox(message) {
  const whole = message.trim();
  if (!whole) return null;
  const start = whole.split('\n').slice(0, MESSAGE_LINES).join('\n').slice(0, MESSAGE_CHARACTERS);
  const text = h('pre', null, start);
  const more = h('button', { class: 'quiet' }, 'Show the whole message');
  more.addEventListener('click', () => {
    text.textContent = whole;
    more.remove();
  });
  return h('div', { class: 'message' }, text, start !== whole && more);
}

/**
 * Its frame says more than a place where there is no symbol.
 * @param {Page} page
 * @param {Stacked} place
 */
function heading({ trace, root }, place) {
  return h('header', null, placeTitle(place.stack[place.frame ?? 0], root), openButton(momentLink(trace, place)));
}

/**
 * @param {Page} page
 * @param {Stacked & { kind?: string }} place
 * @param {'failed' | 'current'} mark
 */
function whereabouts({ trace, root }, place, mark) {
  // For a check or a panic, that would only be what reports it.
  const callee = place.kind === 'crash' && place.frame ? place.stack[place.frame - 1].function : null;
  return [
    ...excerpt(place, mark, momentLink(trace, place)),
    callee && h('p', { class: 'card-note' }, 'It crashed inside ', h('code', null, callee), '.'),
    callerList(trace, place, root),
    valueList(place),
  ];
}

/**
 * @param {Page} page
 * @param {Stacked} place
 * @param {'failed' | 'current'} mark
 */
function card(page, place, mark) {
  return h('article', { class: 'card' },
    heading(page, place),
    whereabouts(page, place, mark));
}

/**
 * @param {Page} page
 * @param {Failure} failure
 */
function relatedCards(page, { related }) {
  return related.filter(({ index }) => index !== null)
    .map((event) => h('section', { 'aria-label': ROLES[event.role] }, h('h3', null, ROLES[event.role]), card(page, event, 'current')));
}

/**
 * @param {Page} page
 * @param {Failure} failure
 */
export function firstFailure(page, failure) {
  const title = { hang: 'Where it was stuck', exit: 'Where it ended' }[failure.kind] ?? 'Where it failed';
  return [
    hasPlace(failure) && h('section', { 'aria-label': title }, h('h3', null, title), card(page, failure, 'failed')),
    ...relatedCards(page, failure),
  ];
}

/**
 * A row that opens. A check that failed again and again has one.
 * @param {Page} page
 * @param {Failure[]} repeats
 */
function row(page, repeats) {
  const [failure] = repeats;
  return h('details', { class: 'card other' },
    h('summary', null,
      h('span', { class: 'card-title' },
        h('span', { class: 'place' }, h('strong', null, failure.test ?? failure.function ?? kindText(failure))),
        h('span', { class: 'gist muted' }, failure.message || kindText(failure))),
      repeats.length > 1 && h('span', { class: 'badge' }, `${count(repeats.length)} times`)),
    messageBox(failure.message),
    hasPlace(failure) && heading(page, failure),
    hasPlace(failure) && whereabouts(page, failure, 'failed'),
    failure.related.length > 0 && h('div', { class: 'related' }, relatedCards(page, failure)));
}

/**
 * @param {Page} page
 * @param {Failure[]} failures all that the server gave
 * @param {number} total
 */
export function otherFailures(page, failures, total) {
  /** @type {Map<string, Failure[]>} */
  const groups = new Map();
  failures.slice(1).forEach((failure, at) => {
    const { test, kind, file, line } = failure;
    const key = JSON.stringify([test, kind, file, line, failure.function, kind === 'hang' && at]);
    groups.set(key, [...groups.get(key) ?? [], failure]);
  });
  const sections = /** @type {const} */ ([['Also failed', false], ['Also stuck', true]]).map(([title, hangs]) => {
    const rows = [...groups.values()].filter(([{ kind }]) => (kind === 'hang') === hangs).map((repeats) => row(page, repeats));
    return rows.length > 0 && h('section', { 'aria-label': title }, h('h3', null, title), rows);
  });
  return [...sections, total > failures.length && h('p', { class: 'muted' }, `And ${plural(total - failures.length, 'later failure')}.`)];
}
