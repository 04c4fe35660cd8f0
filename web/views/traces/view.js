// The list of traces: search, pages and uploads.
import { url } from '../../lib/api.js';
import { fill, h } from '../../lib/dom.js';
import { choiceField, feed, feedKeys, searchField, tagsField } from '../../lib/feed.js';
import { current, href, replaceQuery } from '../../lib/route.js';
import { empty } from '../../lib/states.js';
import { traceRow, traceTable } from './table.js';
import { dropZone, uploadButtons, uploadList } from './uploads.js';

/** @typedef {import('../../lib/api.js').Trace} Trace */

const OUTCOMES = { '': 'Any outcome', failed: 'Failed', passed: 'Passed', unknown: 'Unknown' };
const STATES = { '': 'Any state', ready: 'Ready', indexing: 'Indexing', 'needs-module': 'Needs vmlinux', failed: 'Indexing failed' };

export const keys = feedKeys;

/** What the URL asks the API for. */
function filters() {
  const { query } = current();
  return {
    q: query.get('q'), tag: query.getAll('tag'), function: query.get('function'),
    outcome: query.get('outcome'), state: query.get('state'), signature: query.get('signature'),
  };
}

/**
 * The same list, narrowed to a tag.
 * @param {string} tag
 */
function withTag(tag) {
  const others = filters().tag.filter((each) => each.split(':')[0] !== tag.split(':')[0]);
  return href('/', { ...filters(), tag: [...others, tag] });
}

function searchFields() {
  const initial = filters();
  const text = searchField('Search', 'Name, tag or id', initial.q);
  const ran = searchField('Function', 'A function that ran', initial.function);
  const outcome = choiceField('Outcome', OUTCOMES, initial.outcome);
  const state = choiceField('State', STATES, initial.state);
  const oninput = () => replaceQuery({ q: text.value.trim(), function: ran.value.trim(), outcome: outcome.value, state: state.value });
  return h('div', { class: 'trace-search', role: 'search', oninput }, text, tagsField(), ran, outcome, state);
}

/** Tells of the one filter that has no field. */
function groupNote() {
  const { signature } = filters();
  return signature && h('div', { class: 'toolbar' },
    h('span', null, 'Only the traces of ', h('a', { href: href('/failures', { signature }) }, 'one failure'), '.'),
    h('button', { onclick: () => { location.hash = href('/', { ...filters(), signature: null }); } }, 'Show the others too'));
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

function nothing() {
  if (!String(current().query)) return firstSteps();
  return empty('No trace matches',
    filters().function && h('p', null, 'No trace that passes the other filters shows that function running. It takes a whole name, ',
      'without parameters. Of a kernel, it knows what the tracers function and function_graph saw.'),
    h('a', { href: href('/') }, 'Show all traces'));
}

/** @param {import('../../app.js').Context} context */
export async function show({ root, signal }) {
  const search = searchFields();
  const body = h('tbody');
  /** @type {import('../../lib/feed.js').Source<Trace>} */
  const source = {
    route: '/v1/traces', member: 'traces', noun: 'trace', filters, list: traceTable(body), body, nothing,
    key: ({ id }) => id,
    row: (trace) => traceRow(trace, withTag, load),
    isBusy: ({ indexing, state }) => indexing || state === 'indexing',
  };
  const { element, load } = feed(source, search, signal);
  fill(root, h('div', { class: 'toolbar trace-toolbar' }, search, h('span', { class: 'upload-buttons' }, uploadButtons())), groupNote(), uploadList, element, dropZone(signal));
  uploadList.addEventListener('changed', load, { signal });
  await load();
}
