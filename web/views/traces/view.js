// The list of traces: search, pages and uploads.
import { get, url } from '../../lib/api.js';
import { fill, h, isShortcut } from '../../lib/dom.js';
import { plural, sentence } from '../../lib/format.js';
import { current, href, replaceQuery } from '../../lib/route.js';
import { empty, failure, loading } from '../../lib/states.js';
import { traceTable } from './table.js';
import { dropZone, uploadButtons, uploadList } from './uploads.js';

const PAGE_TRACES = 50;
const TYPING_PAUSE_MS = 200;

export const keys = [
  ['/', 'Search'],
  ['↓ j', 'Next trace'],
  ['↑ k', 'Previous trace'],
  ['Enter', 'Open it'],
];

/** What the URL asks the API for. */
function filters() {
  const { query } = current();
  return { q: query.get('q'), tag: query.getAll('tag'), function: query.get('function'), state: query.get('state') };
}

/** @param {() => void} onChange */
function searchFields(onChange) {
  const initial = filters();
  /** @type {(label: string, placeholder: string, value: string | null) => HTMLInputElement} */
  const field = (label, placeholder, value) =>
    h('input', { type: 'search', 'aria-label': label, placeholder, value, spellcheck: 'false' });
  const text = field('Search', 'Search names, tags and ids', initial.q);
  const tags = field('Tags', 'Tags, such as branch:main', initial.tag.join(', '));
  const ran = field('Function', 'A function that ran', initial.function);
  const state = h('select', { 'aria-label': 'State' }, ['', 'ready', 'indexing', 'needs-module', 'failed']
    .map((value) => h('option', { value, selected: value === initial.state }, value || 'Any state')));
  const fields = h('div', { class: 'trace-search', role: 'search' }, text, tags, ran, state);
  fields.addEventListener('input', (event) => {
    replaceQuery({ q: text.value.trim(), function: ran.value.trim(), state: state.value, cursor: null });
    // A tag that came from a link may hold a comma, so it is split only once it is edited.
    if (event.target === tags) replaceQuery({ tag: tags.value.split(',').map((tag) => tag.trim()) });
    onChange();
  });
  return fields;
}

function firstSteps() {
  const server = url('/').slice(0, -1);
  /** @type {(text: string, command: string) => HTMLElement} */
  const step = (text, command) => h('div', { class: 'first-step' }, h('p', null, text), h('pre', null, command));
  return empty('No traces yet',
    h('p', null, 'Drop a bundle, a perf.data, a trace.dat or a kernel dump on this page.'),
    step('Or record a program:', `tracedepot record --push ${server} -- ./my_test`),
    step('Or upload from a terminal:', `tracedepot push --server ${server} path/to/bundle`));
}

function nothingFound() {
  if (!String(current().query)) return firstSteps();
  return empty('No trace matches',
    filters().function && h('p', null, 'A function is found by its whole name, without its parameters.'),
    h('a', { href: href('/') }, 'Show all traces'));
}

/**
 * @param {number} shown
 * @param {string | null} nextCursor
 */
function pager(shown, nextCursor) {
  const isFirst = !current().query.has('cursor');
  return h('nav', { class: 'toolbar trace-pager', 'aria-label': 'Pages' },
    h('span', { class: 'muted spacer', role: 'status' }, plural(shown, 'trace'), (nextCursor || !isFirst) && ' on this page'),
    !isFirst && h('a', { class: 'button', href: href('/', filters()) }, 'Newest'),
    nextCursor && h('a', { class: 'button', href: href('/', { ...filters(), cursor: nextCursor }) }, 'Older'));
}

/**
 * @param {KeyboardEvent} event
 * @param {HTMLElement} root
 */
function onKey(event, root) {
  const leavesSearch = event.key === 'ArrowDown' && event.target instanceof HTMLInputElement && root.contains(event.target);
  if (!isShortcut(event) && !leavesSearch) return;
  const step = { j: 1, ArrowDown: 1, k: -1, ArrowUp: -1 }[event.key];
  if (step) {
    const rows = [...root.querySelectorAll('tbody tr')];
    rows[rows.findIndex((row) => row.contains(document.activeElement)) + step]?.querySelector('a')?.focus();
  } else if (event.key === '/') {
    root.querySelector('input')?.select();
  } else {
    return;
  }
  event.preventDefault();
}

/** @param {import('../../app.js').Context} context */
export async function show({ root, signal }) {
  const results = h('div', { class: 'trace-results' }, loading());
  let latest = new AbortController();
  let timer = 0;

  function stop() {
    clearTimeout(timer);
    latest.abort();
  }

  async function load() {
    stop();
    if (signal.aborted) return;
    const own = latest = new AbortController();
    try {
      const query = { ...filters(), cursor: current().query.get('cursor'), limit: PAGE_TRACES };
      const { traces, nextCursor, caveat } = await get('/v1/traces', query, own.signal);
      const scrolled = results.querySelector('.scroll')?.scrollTop ?? 0;
      const list = h('div', { class: 'scroll' }, traceTable(traces, load, own.signal));
      fill(results, caveat && h('div', { class: 'toolbar warn' }, `${sentence(caveat)}.`),
        traces.length ? [list, pager(traces.length, nextCursor)] : nothingFound());
      list.scrollTop = scrolled;
    } catch (error) {
      if (!own.signal.aborted) fill(results, failure(error, load));
    }
  }

  const search = searchFields(() => {
    stop();
    timer = setTimeout(load, TYPING_PAUSE_MS);
  });
  fill(root, h('div', { class: 'toolbar' }, search, uploadButtons()), uploadList, results, dropZone(signal));
  signal.addEventListener('abort', stop);
  uploadList.addEventListener('stored', load, { signal });
  // Coming back from the terminal, with a first trace.
  addEventListener('focus', () => results.querySelector('.first-step') && load(), { signal });
  addEventListener('keydown', (event) => onKey(event, root), { signal });
  await load();
}
