// A trace: one thread's flame chart, source, instructions, stack and output, around one cursor.
import { get } from '../../lib/api.js';
import { fill, h } from '../../lib/dom.js';
import { plural, shortCount } from '../../lib/format.js';
import { Palette } from '../../lib/palette.js';
import { current, href, replaceQuery } from '../../lib/route.js';
import { empty, loading } from '../../lib/states.js';
import { Chart } from './chart.js';
import { Frames } from './frames.js';
import { gdbButton } from './gdb.js';
import { bindKeys } from './keys.js';
import { List } from './list.js';
import { Output } from './output.js';
import { Overview } from './overview.js';
import { Panes } from './panes.js';
import { Position } from './position.js';
import { Search } from './search.js';
import { Source } from './source.js';
import { split } from './splitter.js';
import { Stack } from './stack.js';
import { Status } from './status.js';
import { Stepper } from './stepper.js';
import { Thread } from './thread.js';

export { keys } from './keys.js';

/**
 * @typedef {{ thread: Thread, position: Position, palette: Palette, status: Status, frames: Frames }} Shared
 * @typedef {{ chart: Chart, list: List, panes: Panes, stepper: Stepper, search: Search }} Parts
 * @typedef {{ tools: HTMLElement, body: HTMLElement, palette: Palette, kept: import('./source.js').Kept, hasOutput: boolean }} Page
 * @typedef {{ tid: number, name: string | null, instructions: number, errors: number, main: boolean }} Listed
 */

const MAX_LISTED = 100_000;

/** @param {Listed[]} threads @param {string | null} tid @param {number | null} failingTid */
function choose(threads, tid, failingTid) {
  const main = threads.find((thread) => thread.main);
  if (tid) return tid === 'main' ? main : threads.find((thread) => String(thread.tid) === tid);
  return threads.find((thread) => thread.tid === failingTid) ?? main;
}

/** @param {Listed[]} threads @param {Listed | undefined} chosen @param {number | null} failingTid */
function picker(threads, chosen, failingTid) {
  /** @param {Listed} thread */
  const label = ({ tid, name, instructions, errors }) => [
    `${name ?? 'Thread'} ${tid}`,
    tid === failingTid && 'failed',
    shortCount(instructions),
    errors && plural(errors, 'gap'),
  ].filter(Boolean).join(' · ');
  return h('select', { 'aria-label': 'Thread' },
    !chosen && h('option', { selected: true, disabled: true }, 'Choose a thread'),
    threads.map((thread) => h('option', { value: thread.tid, selected: thread === chosen }, label(thread))));
}

/** @param {Chart} chart */
function zoomButtons(chart) {
  return h('div', { class: 'tl-group' },
    h('button', { title: 'Zoom to the call at the cursor (F)', onclick: () => chart.zoomToCursor() }, 'Zoom to call'),
    h('button', { title: 'Show the whole thread (0)', onclick: () => chart.showAll() }, 'Show all'));
}

/** @param {Page} page @param {Thread} thread @param {URLSearchParams} query */
async function showThread({ tools, body, palette, kept, hasOutput }, thread, query) {
  const position = new Position(thread.total, query, thread.signal);
  const status = new Status(() => {
    overview.resized();
    chart.resized();
    position.move(position.at);
  });
  position.addEventListener('move', () => status.say(''));
  const shared = { thread, position, palette, status, frames: new Frames(thread, position, status) };
  const overview = new Overview(shared);
  const chart = new Chart(shared);
  const list = new List(shared);
  const panes = new Panes({
    source: kept.files.length ? new Source(shared, kept).element : undefined,
    instructions: list.element,
    stack: new Stack(shared).element,
    output: hasOutput ? new Output(shared).element : undefined,
  }, query.get('pane'), thread.signal);
  const stepper = new Stepper(shared, panes);
  const search = new Search(shared, query.get('find') ?? '');

  fill(tools, stepper.element, zoomButtons(chart), gdbButton(thread, position), search.element, status.element);
  const upper = h('section', { class: 'tl-upper' }, overview.element, chart.element);
  fill(body, split('column', 'Height of the chart', 36, upper, panes.element));
  bindKeys(shared, { chart, list, panes, stepper, search });

  // A link that names only what to find opens at its first match.
  if (query.has('find') && !query.has('at') && await search.find(false, 0) && !query.has('from')) chart.zoomToCursor();
  position.remembers = true;
}

/** @param {import('../../app.js').Context} context */
export async function show({ root, trace, query, signal }) {
  fill(root, loading());
  const [{ threads }, { modules }, source] = await Promise.all(['threads', 'modules', 'source'].map(
    (route) => get(`/v1/traces/${trace.id}/${route}`, { limit: MAX_LISTED }, signal)));
  /** @type {Page} */
  const page = {
    tools: h('div', { class: 'tl-tools' }),
    body: h('div', { class: 'tl-body' }),
    palette: new Palette(modules),
    kept: { root: source.root, files: source.files.map((/** @type {{ file: string }} */ { file }) => file) },
    hasOutput: Boolean(trace.recording?.command.length),
  };
  let leave = new AbortController();

  /** @param {URLSearchParams} query */
  function open(query) {
    leave.abort();
    leave = new AbortController();
    const tid = query.get('tid');
    const chosen = choose(threads, tid, trace.failingTid);
    fill(page.tools);
    if (!chosen) return fill(page.body, empty(tid ? `This trace has no thread ${tid}` : 'This trace has no threads'));
    if (!chosen.instructions) {
      return fill(page.body, empty('This thread has no instructions', 'It did not run, or none of it could be decoded.'));
    }
    replaceQuery({ tid: chosen.tid });
    return showThread(page, new Thread(trace, chosen, AbortSignal.any([signal, leave.signal])), query);
  }

  // The picker outlives the thread's panes, and so keeps the focus.
  const select = picker(threads, choose(threads, query.get('tid'), trace.failingTid), trace.failingTid);
  select.addEventListener('change', () => {
    history.pushState(null, '', href(current().path, { tid: select.value, pane: current().query.get('pane') }));
    open(current().query);
  });
  fill(root, h('div', { class: 'toolbar tl-toolbar' }, select, page.tools), page.body);
  return open(query);
}
