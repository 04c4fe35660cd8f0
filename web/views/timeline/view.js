// A trace: one thread's flame chart, instructions and stack, around one cursor.
import { get } from '../../lib/api.js';
import { fill, h } from '../../lib/dom.js';
import { plural, shortCount } from '../../lib/format.js';
import { go, replaceQuery } from '../../lib/route.js';
import { empty, loading } from '../../lib/states.js';
import { Chart } from './chart.js';
import { bindKeys } from './keys.js';
import { List } from './list.js';
import { Overview } from './overview.js';
import { Palette } from './palette.js';
import { Position } from './position.js';
import { Search } from './search.js';
import { split } from './splitter.js';
import { Stack } from './stack.js';
import { Status } from './status.js';
import { Stepper } from './stepper.js';
import { Thread } from './thread.js';

export { keys } from './keys.js';

/**
 * @typedef {{ thread: Thread, position: Position, palette: Palette, status: Status }} Shared
 * @typedef {{ chart: Chart, list: List, stepper: Stepper, search: Search }} Parts
 * @typedef {{ tid: number, name: string | null, instructions: number, errors: number, main: boolean }} Listed
 */

const MAX_LISTED = 100_000;

/** @param {Listed[]} threads @param {string | null} tid @param {number | null} failingTid */
function choose(threads, tid, failingTid) {
  const main = threads.find((thread) => thread.main);
  if (tid) return tid === 'main' ? main : threads.find((thread) => String(thread.tid) === tid);
  return threads.find((thread) => thread.tid === failingTid) ?? main;
}

/** @param {import('../../app.js').Context} context @param {Listed[]} threads @param {Listed | undefined} chosen */
function picker({ trace }, threads, chosen) {
  /** @param {Listed} thread */
  const label = ({ tid, name, instructions, errors }) => [
    `${name ?? 'Thread'} ${tid}`,
    tid === trace.failingTid && 'failed',
    shortCount(instructions),
    errors && plural(errors, 'gap'),
  ].filter(Boolean).join(' · ');
  const select = h('select', { 'aria-label': 'Thread' },
    !chosen && h('option', { selected: true, disabled: true }, 'Choose a thread'),
    threads.map((thread) => h('option', { value: thread.tid, selected: thread === chosen }, label(thread))));
  select.addEventListener('change', () => go(`/traces/${trace.id}`, { tid: select.value }));
  return select;
}

/** @param {Chart} chart */
function zoomButtons(chart) {
  return h('div', { class: 'tl-group' },
    h('button', { title: 'Zoom to the call at the cursor (F)', onclick: () => chart.zoomToCursor() }, 'Zoom to call'),
    h('button', { title: 'Show the whole thread (0)', onclick: () => chart.showAll() }, 'Show all'));
}

/** @param {import('../../app.js').Context} context @param {HTMLElement} toolbar @param {Thread} thread @param {Palette} palette */
async function showThread({ root, query, signal }, toolbar, thread, palette) {
  const position = new Position(thread.total, query, signal);
  const status = new Status(() => {
    overview.resized();
    chart.resized();
    position.move(position.at);
  });
  position.addEventListener('move', () => status.say(''));
  const shared = { thread, position, palette, status };
  const overview = new Overview(shared);
  const chart = new Chart(shared);
  const list = new List(shared);
  const stepper = new Stepper(shared);
  const search = new Search(shared, query.get('find') ?? '');

  toolbar.append(stepper.element, zoomButtons(chart), search.element, status.element);
  const upper = h('section', { class: 'tl-upper' }, overview.element, chart.element);
  const lower = split('row', 'Width of the list', 68, list.element, new Stack(shared).element);
  fill(root, toolbar, split('column', 'Height of the chart', 46, upper, lower));
  bindKeys(shared, { chart, list, stepper, search });

  // A link that names only what to find opens at its first match.
  if (query.has('find') && !query.has('at') && await search.find(false, 0) && !query.has('from')) chart.zoomToCursor();
  position.remembers = true;
}

/** @param {import('../../app.js').Context} context */
export async function show(context) {
  const { root, trace, query, signal } = context;
  fill(root, loading());
  const [{ threads }, { modules }] = await Promise.all(['threads', 'modules'].map(
    (route) => get(`/v1/traces/${trace.id}/${route}`, { limit: MAX_LISTED }, signal)));
  const tid = query.get('tid');
  const chosen = choose(threads, tid, trace.failingTid);
  const toolbar = h('div', { class: 'toolbar tl-toolbar' }, picker(context, threads, chosen));
  if (!chosen) return fill(root, toolbar, empty(tid ? `This trace has no thread ${tid}` : 'This trace has no threads'));
  if (!chosen.instructions) {
    return fill(root, toolbar, empty('This thread has no instructions', 'It did not run, or none of it could be decoded.'));
  }
  replaceQuery({ tid: chosen.tid });
  return showThread(context, toolbar, new Thread(trace, chosen, signal), new Palette(modules));
}
