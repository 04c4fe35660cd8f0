// One run's source at a branch, and the way that it took from there.
import { get } from '../../lib/api.js';
import { loader } from '../../lib/controls.js';
import { h } from '../../lib/dom.js';
import { count, fileLine } from '../../lib/format.js';
import { listing, staleBadge } from '../../lib/listing.js';
import { momentLink, nameOf, noSource, openButton, placeTitle } from '../../lib/places.js';
import { outcomeBadge } from '../../lib/trace.js';

/**
 * @typedef {import('./run.js').Run} Run
 * @typedef {import('../../lib/frames.js').Frame & { tid: number, index: number }} Stop
 */

const STEPS = 4;
const LINES_BEFORE = 5;
const LINES_AFTER = 7;
/** The listing grows to take in a line that ran next, if that is this near. */
const REACH = 24;

/**
 * Where steps over calls lead from the branch, as far as its caller.
 * @param {Run} run
 * @param {Stop} branch
 * @param {AbortSignal} signal
 */
async function wayOn({ trace }, branch, signal) {
  const path = `/v1/traces/${trace.id}/threads/${branch.tid}`;
  /** @type {Stop[]} */
  const stops = [];
  for (let last = branch, left = STEPS; left > 0 && nameOf(last) === nameOf(branch); left--) {
    const { index } = await get(`${path}/step`, { from: last.index, by: 'over' }, signal);
    if (index === null) return { stops, ends: true };
    /** @type {{ frames: Stop[] }} */
    const { frames } = await get(`${path}/stack`, { at: index, limit: 16 }, signal);
    // A step may stop in code that is inlined into the function.
    const inside = frames.slice(0, frames.findIndex(({ inlined }) => !inlined) + 1);
    const stop = { ...inside.find((frame) => nameOf(frame) === nameOf(branch)) ?? frames[0], tid: branch.tid, index };
    if (!stop.line || fileLine(stop) !== fileLine(last)) stops.push(stop);
    last = stop;
  }
  return { stops, ends: false };
}

/**
 * @param {Run} run
 * @param {import('./run.js').Source} source
 * @param {Stop} branch
 * @param {Stop[]} stops
 */
function around({ trace }, source, branch, stops) {
  const line = Number(branch.line);
  const near = stops.filter((stop) => stop.file === branch.file && stop.function === branch.function && Math.abs(Number(stop.line) - line) <= REACH);
  const numbers = near.map((stop) => Number(stop.line));
  const first = Math.max(1, Math.min(line - LINES_BEFORE, ...numbers));
  const last = Math.max(line + LINES_AFTER, ...numbers.map((number) => number + 1));
  return listing(source.lines.slice(first - 1, last).map(({ text, changed }, at) => {
    const number = first + at;
    const stop = number === line ? branch : near.find((each) => each.line === number);
    return {
      number, text, isNew: changed,
      mark: stop && (stop === branch ? 'current' : 'taken'),
      note: stop && (stop === branch ? 'the branch' : stop === stops[0] ? 'ran next' : 'then'),
      href: stop && momentLink(trace, stop),
      title: changed ? 'This line differs between the two builds' : null,
    };
  }), branch.file ?? null, { excerpt: true });
}

/**
 * @param {Run} run
 * @param {Stop} branch
 * @param {AbortSignal} signal
 */
async function body(run, branch, signal) {
  const [source, { stops, ends }] = await Promise.all([run.source(branch.file), wayOn(run, branch, signal)]);
  return [
    source?.lines[Number(branch.line) - 1] ? around(run, source, branch, stops) : noSource(branch),
    h('div', { class: 'onward' },
      stops.length > 0 && h('span', { class: 'muted' }, 'It went on to'),
      h('ol', null, stops.map((stop) => h('li', null, h('a', { href: momentLink(run.trace, stop), title: stop.function },
        stop.line && stop.file === branch.file ? `line ${stop.line}` : fileLine(stop) || `#${count(stop.index)}`,
        nameOf(stop) !== nameOf(branch) && ` in ${nameOf(stop)}`)))),
      ends && h('span', { class: 'muted' }, stops.length ? 'and its trace ends.' : 'Its trace ends in this line.'),
      staleBadge(source?.stale)),
  ];
}

/**
 * @param {string} role
 * @param {Run} run
 * @param {Stop} branch
 * @param {number | null} goroutine
 * @param {AbortSignal} signal
 */
export function side(role, run, branch, goroutine, signal) {
  const content = h('div', { class: 'way' });
  loader(content, signal)((own) => body(run, branch, own));
  return h('section', { class: 'run', 'aria-label': role },
    h('h3', null, role, outcomeBadge(run.trace),
      h('span', { class: 'muted' }, `${run.threadName(branch.tid, goroutine)}, at instruction ${count(branch.index)}`)),
    h('div', { class: 'card' },
      h('header', null, placeTitle(branch, run.root), openButton(momentLink(run.trace, branch))),
      content));
}
