// The form that sets what is compared, and from where.
import { get } from '../../lib/api.js';
import { picker } from '../../lib/controls.js';
import { fill, h } from '../../lib/dom.js';
import { shortCount } from '../../lib/format.js';
import { fromRoot } from '../../lib/places.js';

/**
 * Parameters of the diff route.
 * @typedef {Record<string, string[]>} Scope
 * @typedef {import('./run.js').Run} Run
 */

const NAMES = ['tid', 'againstTid', 'start', 'againstStart', 'from', 'module', 'path'];
const SUGGESTED_FUNCTIONS = 2000;
/** An instruction's index, also as the page prints it. */
const INDEX = String.raw`\s*#?-?(\d+|\d{1,3}(,\d{3})+)\s*`;

/**
 * @param {URLSearchParams | FormData} given
 * @returns {Scope}
 */
export function readScope(given) {
  const isIndex = new RegExp(`^${INDEX}$`);
  return Object.fromEntries(NAMES.map((name) => [name, given.getAll(name)
    .map((value) => String(value).trim())
    .map((value) => (/start$/i.test(name) && isIndex.test(value) ? value.replace(/[#,]/g, '') : value))
    .filter(Boolean)]));
}

/** @param {Scope} scope */
export function swapped(scope) {
  return { ...scope, tid: scope.againstTid, againstTid: scope.tid, start: scope.againstStart, againstStart: scope.start };
}

/**
 * @param {string} label
 * @param {string} name
 * @param {string[][]} choices
 * @param {string} [value]
 */
function choice(label, name, choices, value = '') {
  const element = picker(label, choices, value, () => {});
  element.querySelector('select')?.setAttribute('name', name);
  return element;
}

/**
 * @param {string} label
 * @param {import('../../lib/dom.js').Attributes} attributes
 */
function field(label, attributes) {
  return h('label', null, label, h('input', { spellcheck: 'false', autocomplete: 'off', ...attributes }));
}

/**
 * @param {Run} run
 * @param {string} none what it means to choose none
 */
function threadChoices({ threads, threadName }, none) {
  return [['', none], ...threads.filter(({ instructions }) => instructions)
    .map(({ tid, instructions }) => [String(tid), `${threadName(tid)} · ${shortCount(instructions)}`])];
}

/** @param {Run[]} runs */
function moduleChoices(runs) {
  const modules = runs.flatMap((run) => run.modules).sort((a, b) => Number(b.own) - Number(a.own) || a.name.localeCompare(b.name));
  return [...new Set(modules.map(({ name }) => name))].map((name) => [name, name]);
}

/**
 * A repeated parameter has a field for each value, and one more.
 * @param {Run[]} runs
 * @param {Scope} scope
 * @param {(scope: Scope) => void} onSubmit
 * @param {AbortSignal} signal
 */
export function scopeForm([here, there], scope, onSubmit, signal) {
  const index = { placeholder: '0', pattern: INDEX, title: 'An instruction’s number, such as 171,134' };
  const functions = h('datalist', { id: 'compare-functions' });
  // The names are only suggestions, so the field does without them after an error.
  const suggest = () => functions.childElementCount || get(`/v1/traces/${here.trace.id}/profile`, { limit: SUGGESTED_FUNCTIONS }, signal).then(
    (/** @type {{ functions: { function: string | null, own: boolean }[] }} */ profile) =>
      fill(functions, profile.functions.map((row) => row.own && row.function && h('option', { value: row.function }))), () => {});
  const modules = moduleChoices([here, there]);
  const form = h('form', { class: 'toolbar scope' },
    choice('Thread', 'tid', threadChoices(here, 'Every thread'), scope.tid[0]),
    choice('Other thread', 'againstTid', threadChoices(there, 'Its counterpart'), scope.againstTid[0]),
    field('From instruction', { name: 'start', value: scope.start[0], ...index }),
    field('In the other run', { name: 'againstStart', value: scope.againstStart[0], ...index }),
    field('From function', { name: 'from', value: scope.from[0], placeholder: 'the start', list: functions.id, onfocus: suggest }),
    [...scope.module, ''].map((value, at) => choice(at ? 'and module' : 'Module', 'module', [['', at ? '–' : 'Own code'], ...modules], value)),
    [...scope.path, ''].map((value, at) => field(at ? 'and path' : 'Path', { name: 'path', value, placeholder: 'a file or a folder', list: 'compare-files' })),
    h('button', { class: 'primary' }, 'Compare'),
    functions,
    h('datalist', { id: 'compare-files' }, here.files.map((file) => h('option', { value: fromRoot(file, here.root) }))));
  form.addEventListener('submit', (event) => {
    event.preventDefault();
    onSubmit(readScope(new FormData(form)));
  });
  return form;
}
