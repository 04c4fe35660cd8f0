// A list from the API that stays fresh. Its filters and its page are in the URL, and Back finds it
// scrolled as it was left.
import { Problem, get } from './api.js';
import { fill, h, isShortcut } from './dom.js';
import { plural, sentence } from './format.js';
import { current, href, replaceQuery } from './route.js';
import { explain, failure, loading } from './states.js';

const PAGE_ITEMS = 50;
const TYPING_PAUSE_MS = 200;
const SCROLL_PAUSE_MS = 200;
const REFRESH_MS = 10_000;
const BUSY_REFRESH_MS = 1000;

export const feedKeys = [['/', 'Filter'], ['↓ j', 'Next row'], ['↑ k', 'Previous row'], ['Enter', 'Open it']];

/**
 * @template Item
 * @typedef {object} Source
 * @property {string} route
 * @property {string} member of its reply, which holds the items
 * @property {string} noun
 * @property {() => Record<string, import('./route.js').Value | string[]>} filters as the URL has them
 * @property {HTMLElement} list which holds `body`
 * @property {HTMLElement} body which gets the rows
 * @property {(item: Item) => string} key
 * @property {(item: Item) => HTMLElement} row
 * @property {() => HTMLElement} nothing
 * @property {(item: Item) => boolean} [isBusy] whether it will change soon
 */

/**
 * @param {string} label
 * @param {string} placeholder
 * @param {string | null} value
 */
export function searchField(label, placeholder, value) {
  return h('input', { type: 'search', 'aria-label': label, placeholder, value, spellcheck: 'false', autocapitalize: 'off' });
}

/** Edits the URL's `tag`. A tag that came from a link may hold a comma, so it is split only once it is edited. */
export function tagsField() {
  const input = searchField('Tags', 'Tags: branch:main', current().query.getAll('tag').join(', '));
  input.addEventListener('input', () => replaceQuery({ tag: input.value.split(',').map((tag) => tag.trim().replace(/\s*:\s*/, ':')) }));
  return input;
}

/**
 * @param {string} label
 * @param {Record<string, string>} choices each one's text, by its value
 * @param {string | null} chosen
 */
export function choiceField(label, choices, chosen) {
  return h('select', { 'aria-label': label },
    Object.entries(choices).map(([value, text]) => h('option', { value, selected: value === chosen }, text)));
}

/** @param {Element} row */
const controlsOf = (row) => [.../** @type {NodeListOf<HTMLElement>} */ (row.querySelectorAll('a, button'))];

/**
 * Gives a function that shows items. It leaves the rows of unchanged ones alone, with their focus and selection.
 * @template Item
 * @param {Source<Item>} source
 */
function rowKeeper({ body, key, row, filters }) {
  /** @type {Map<string, { text: string, element: HTMLElement }>} */
  let rows = new Map();
  return (/** @type {Item[]} */ items) => {
    const focused = /** @type {HTMLElement} */ (document.activeElement);
    const before = rows;
    rows = new Map(items.map((item) => {
      const text = JSON.stringify([item, filters()]);
      const old = before.get(key(item));
      return [key(item), old?.text === text ? old : { text, element: row(item) }];
    }));
    for (const [id, old] of before) if (rows.get(id) !== old) old.element.remove();
    for (const [at, { element }] of [...rows.values()].entries()) {
      if (body.children[at] !== element) body.insertBefore(element, body.children[at] ?? null);
    }
    for (const [id, { element }] of before) {
      const heir = element.contains(focused) && rows.get(id)?.element;
      if (heir) controlsOf(heir)[controlsOf(element).indexOf(focused)]?.focus({ preventScroll: true });
    }
  };
}

/**
 * Notes the position in the history's entry.
 * @param {HTMLElement} scroller
 * @param {AbortSignal} signal
 */
function noteScrolling(scroller, signal) {
  const note = () => signal.aborted || history.replaceState({ scrollTop: scroller.scrollTop }, '');
  let timer = 0;
  scroller.addEventListener('scroll', () => {
    clearTimeout(timer);
    timer = setTimeout(note, SCROLL_PAUSE_MS);
  });
  scroller.addEventListener('click', note);
}

/**
 * @param {KeyboardEvent} event
 * @param {HTMLElement} fields
 * @param {HTMLElement} body
 */
function onKey(event, fields, body) {
  const leavesFields = event.key === 'ArrowDown' && event.target instanceof HTMLInputElement && fields.contains(event.target);
  if (!isShortcut(event) && !leavesFields) return;
  const step = { j: 1, ArrowDown: 1, k: -1, ArrowUp: -1 }[event.key];
  if (step) {
    const rows = [...body.children];
    rows[rows.findIndex((row) => row.contains(document.activeElement)) + step]?.querySelector('a')?.focus();
  } else if (event.key === '/') {
    fields.querySelector('input')?.select();
  } else {
    return;
  }
  event.preventDefault();
}

/**
 * @template Item
 * @param {Source<Item>} source
 * @param {number} shown
 * @param {string | null} nextCursor
 */
function pageLinks({ noun, filters }, shown, nextCursor) {
  const { path, query } = current();
  const isFirst = !query.has('cursor');
  return [
    h('span', { class: 'muted spacer' }, plural(shown, noun), (nextCursor || !isFirst) && ' on this page'),
    !isFirst && h('a', { class: 'button', href: href(path, filters()) }, 'Newest'),
    nextCursor && h('a', { class: 'button', href: href(path, { ...filters(), cursor: nextCursor }) }, 'Older'),
  ];
}

/**
 * Put `element` on the page, and then call `load`, as also after a change to what is listed.
 * @template Item
 * @param {Source<Item>} source
 * @param {HTMLElement} fields whose own listeners put their input into the URL
 * @param {AbortSignal} signal
 */
export function feed(source, fields, signal) {
  const note = h('div', { class: 'toolbar warn', role: 'status', hidden: true });
  const scroller = h('div', { class: 'scroll' }, loading());
  const pager = h('nav', { class: 'toolbar foot', 'aria-label': 'Pages', hidden: true });
  const showRows = rowKeeper(source);
  let latest = new AbortController();
  let timer = 0;
  /** What the rows answer, and what surrounds them. */
  let shown = { query: '', frame: '' };

  /** @param {string} [text] */
  function say(text) {
    note.hidden = !text;
    if (note.textContent !== text) fill(note, text);
  }

  /** @param {number} [pauseMs] before the next load; without it, there is none */
  function stop(pauseMs) {
    clearTimeout(timer);
    latest.abort();
    if (pauseMs) timer = setTimeout(() => document.hidden || load(), pauseMs);
  }

  async function load() {
    stop();
    if (signal.aborted) return;
    const own = latest = new AbortController();
    const query = { ...source.filters(), cursor: current().query.get('cursor'), limit: PAGE_ITEMS };
    const isRefresh = JSON.stringify(query) === shown.query;
    try {
      const { [source.member]: items, nextCursor, caveat } = await get(source.route, query, own.signal);
      own.signal.throwIfAborted();
      showRows(items);
      say(caveat && `${sentence(caveat)}.`);
      const frame = JSON.stringify([items.length, nextCursor]);
      if (!isRefresh || frame !== shown.frame) {
        if (!items.length || !source.list.isConnected) fill(scroller, items.length ? source.list : source.nothing());
        fill(pager, pageLinks(source, items.length, nextCursor));
        pager.hidden = !items.length;
      }
      if (!isRefresh) scroller.scrollTop = history.state?.scrollTop ?? 0;
      shown = { query: JSON.stringify(query), frame };
      stop(source.isBusy && items.some(source.isBusy) ? BUSY_REFRESH_MS : REFRESH_MS);
    } catch (error) {
      if (own.signal.aborted) return;
      // What is shown outlasts a restart of the server, but a refusal would only come again.
      if (isRefresh && error instanceof Problem && (!error.status || error.status >= 500)) {
        say(`This list may be out of date. ${explain(error)}`);
        return stop(REFRESH_MS);
      }
      shown.query = '';
      say();
      pager.hidden = true;
      fill(scroller, failure(error, load));
    }
  }

  fields.addEventListener('input', () => {
    replaceQuery({ cursor: null });
    stop(TYPING_PAUSE_MS);
  });
  signal.addEventListener('abort', () => stop());
  document.addEventListener('visibilitychange', () => document.hidden || (shown.query && load()), { signal });
  addEventListener('focus', () => shown.query && load(), { signal });
  addEventListener('keydown', (event) => onKey(event, fields, source.body), { signal });
  noteScrolling(scroller, signal);
  return { element: h('div', { class: 'feed' }, note, scroller, pager), load };
}
