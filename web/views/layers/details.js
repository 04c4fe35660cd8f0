// All that is known of one row, with links down and up the layers.
import { get } from '../../lib/api.js';
import { loader } from '../../lib/controls.js';
import { h } from '../../lib/dom.js';
import { count, fileLine, sentence } from '../../lib/format.js';
import { frameList } from '../../lib/frames.js';
import { getAll } from '../../lib/pages.js';
import { endLinks, rangePages } from './ranges.js';
import { keyOf, label, layerLink, onLink, stateBadge } from './rows.js';

/**
 * @typedef {import('./rows.js').Row} Row
 * @typedef {import('../../lib/dom.js').Child} Child
 * @typedef {{ trace: import('../../lib/api.js').Trace, layers: import('./rows.js').Layer[], layer: string }} Where
 */

const LINKS_UP = 50;

/** @type {Record<string, string>} What the page calls the members that a row may lack. */
const MEMBERS = {
  name: 'Name', frames: 'Stack', task: 'Was running', registers: 'Registers', commandLine: 'Command', executable: 'Executable',
  mappings: 'Mappings', createdBy: 'Created by',
};

/**
 * @param {string} title
 * @param {boolean} open
 * @param {Child} content
 */
const fold = (title, open, content) => h('details', { open }, h('summary', null, title), content);

/**
 * @param {[string, Child][]} entries those without a value are left out
 * @param {string} [classes]
 */
function pairs(entries, classes = '') {
  return h('dl', { class: `pairs ${classes}` },
    entries.filter(([, value]) => value).map(([name, value]) => [h('dt', null, name), h('dd', null, value)]));
}

/**
 * @param {Where} where
 * @param {Row} row
 */
function facts({ trace, layer }, row) {
  const { pid, parent, threads, task, createdBy, creator } = row;
  /** @param {number} id */
  const process = (id) => h('a', { href: layerLink(trace, 'processes', { pid: id, id }) }, label('processes', id));
  const hasProcess = pid && !row.kernelThread && (layer === 'tasks' || layer === 'goroutines');
  return pairs([
    ['On', onLink(trace, row)],
    ['Belongs to', hasProcess ? process(pid) : null],
    ['Parent', parent ? h('a', { href: layerLink(trace, 'tasks', { pid: parent, id: parent }) }, label('tasks', parent)) : null],
    ['Threads', threads && h('a', { href: layerLink(trace, 'tasks', { pid }) }, count(threads.length))],
    ['Was running', task && h('a', { href: layerLink(trace, 'tasks', { pid, id: task.id, cpu: row.id }) }, `${task.name} (${task.id})`)],
    ['Carries', task !== undefined && h('a', { href: layerLink(trace, 'tasks', { on: row.id }) }, 'the tasks that ran here last')],
    ['Waits for', row.waitReason],
    ['Created by', createdBy && h('code', null, `${createdBy.function ?? '??'} ${fileLine(createdBy)}`)],
    ['Started in', creator ? h('a', { href: layerLink(trace, layer, { pid, id: creator, dead: true }) }, label(layer, creator)) : null],
    ['Command', row.commandLine && h('code', null, row.commandLine.join(' '))],
    ['Executable', row.executable && h('code', null, row.executable)],
    ['task_struct', row.address && h('code', null, row.address)],
    ['Instructions', row.instructions !== undefined && count(row.instructions)],
  ]);
}

/**
 * The rows of higher layers that are `on` this one.
 * @param {Where} where
 * @param {Row} row
 * @param {AbortSignal} signal
 */
async function above({ trace, layers, layer }, row, signal) {
  const higher = layers.slice(layers.findIndex(({ name }) => name === layer) + 1)
    .filter(({ name, available }) => available && (layer !== 'cpus' || name === 'tasks'));
  // A dump's CPU carries too many to list, and facts() links to them. No row is on a process.
  if (row.task !== undefined || layer === 'processes') return null;
  const pid = layer === 'cpus' ? null : row.pid;
  const links = (await Promise.all(higher.map(async ({ name }) => {
    /** @type {Row[]} */
    const rows = await getAll(`/v1/traces/${trace.id}/layers/${name}`, 'threads', { pid, rangeLimit: 0 }, signal);
    return rows.filter(({ on }) => on?.layer === layer && on.id === row.id).map((each) => h('li', null,
      h('a', { href: layerLink(trace, name, { pid: each.pid, ...keyOf(name, each) }) }, label(name, each.id)), ' ', each.name));
  }))).flat();
  return links.length > 0 && pairs([['Carries', h('ul', null, links.slice(0, LINKS_UP),
    links.length > LINKS_UP && h('li', { class: 'muted' }, `and ${count(links.length - LINKS_UP)} more`))]]);
}

/**
 * A Go process's link to them.
 * @param {Where} where
 * @param {Row} row
 * @param {AbortSignal} signal
 */
async function goroutines({ trace, layers, layer }, { pid }, signal) {
  const known = layers.find(({ name }) => name === 'goroutines');
  if (layer !== 'processes' || !known?.available) return null;
  const query = { pid, dead: trace.kind === 'intel-pt' || null };
  const { threads, missing } = await get(`/v1/traces/${trace.id}/layers/goroutines`, { ...query, limit: 1, rangeLimit: 0 }, signal);
  // A dump's note tells of a Go program whose goroutines could not be read.
  const isGo = threads.length || (trace.kind !== 'intel-pt' && missing.some((/** @type {{ pid: number }} */ note) => note.pid === pid));
  return isGo ? pairs([['Carries', h('a', { href: layerLink(trace, 'goroutines', query) }, 'its goroutines')]]) : null;
}

/**
 * @param {Where} where
 * @param {Row} row
 * @param {AbortSignal} signal
 */
export function details(where, row, signal) {
  const { frames, registers, mappings, rangeCount } = row;
  const carried = h('div', { class: 'carried' });
  loader(carried, signal)(async (own) => await goroutines(where, row, own) ?? above(where, row, own));
  const ends = h('div', { class: 'row-ends', hidden: !rangeCount });
  if (rangeCount) loader(ends, signal)((own) => endLinks(where, row, own));
  return [
    h('div', { class: 'row-summary' },
      h('h2', null, h('span', { class: 'muted' }, label(where.layer, row.id)), ' ', row.name, ' ', stateBadge(row)),
      h('div', { class: 'row-facts' }, facts(where, row), carried),
      ends,
      row.certain === false && h('p', { class: 'warn' }, 'It may have been mistaken for another goroutine.'),
      Object.entries(row.missing).map(([member, reason]) => h('p', { class: 'warn' }, `${MEMBERS[member] ?? member}: ${sentence(reason)}`))),
    h('div', { class: 'row-folds' },
      frames.length > 0 && fold(`Stack (${count(frames.length)})`, true, frameList(frames)),
      registers && fold('Registers', false, pairs(Object.entries(registers), 'mono')),
      mappings && fold(`Mappings (${count(mappings.length)})`, false, h('pre', { class: 'scroll' },
        mappings.map(({ start, end, permissions, offset, path }) => `${start}-${end} ${permissions} ${offset} ${path ?? ''}`).join('\n'))),
      rangeCount ? fold(`Ranges (${count(rangeCount)})`, true, rangePages(where, row, signal)) : null),
  ];
}
