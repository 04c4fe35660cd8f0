// Where the instructions went: a flame graph over a table of functions.
import { get } from '../../lib/api.js';
import { filterBox, loader, picker } from '../../lib/controls.js';
import { fill, h } from '../../lib/dom.js';
import { sentence, shortCount } from '../../lib/format.js';
import { getAll } from '../../lib/pages.js';
import { Palette } from '../../lib/palette.js';
import { current, replaceQuery } from '../../lib/route.js';
import { loading } from '../../lib/states.js';
import { downloads } from './downloads.js';
import { Flame } from './flame.js';
import { describe } from './functions.js';
import { state, table } from './table.js';

export const keys = [['/', 'Filter the functions']];

/** @param {import('../../app.js').Context} context */
export async function show({ root, trace, query, signal }) {
  const path = `/v1/traces/${trace.id}`;
  fill(root, loading());
  const [threads, modules] = await Promise.all(['threads', 'modules'].map((name) => getAll(`${path}/${name}`, name, {}, signal)));
  const palette = new Palette(modules);
  const body = h('div', { class: 'profile-body' });
  const load = loader(body, signal);
  const modulePicker = h('span', { class: 'profile-modules' });
  /** @type {{ rows: import('./functions.js').Row[], flame: Flame, draw: () => void } | null} */
  let shown = null;

  /** @param {Parameters<typeof replaceQuery>[0]} changes */
  function change(changes) {
    replaceQuery({ page: null, ...changes });
    shown?.draw();
    shown?.flame.highlight(state().q);
  }

  /** @param {string} module */
  function chooseModule(module) {
    change({ module, under: null });
    shown?.flame.load();
  }

  /** @param {AbortSignal} signal */
  async function ofThread(signal) {
    const tid = current().query.get('tid');
    const [functions, { caveat }] = await Promise.all([
      getAll(`${path}/profile`, 'functions', { tid }, signal),
      get(`${path}/profile`, { tid, limit: 1 }, signal),
    ]);
    const rows = describe(trace.id, functions);
    const names = [...new Set(rows.map((row) => row.module))].sort();
    fill(modulePicker, picker('Module', [['', 'All'], ...names.map((name) => [name, name])], state().module, chooseModule));
    const flame = new Flame(trace.id, rows, palette, signal);
    const { draw, elements } = table(rows);
    shown = { rows, flame, draw };
    flame.highlight(state().q);
    flame.load();
    return [caveat && h('div', { class: 'toolbar warn' }, `${sentence(caveat)}.`), rows.length > 0 && flame.element, elements];
  }

  /** @param {string} tid */
  function chooseThread(tid) {
    replaceQuery({ tid, page: null, under: null });
    load(ofThread);
  }

  const filter = filterBox('Filter functions', query.get('q'), signal, () => change({ q: filter.value.trim() }));
  const threadChoices = threads.map((thread) =>
    [String(thread.tid), `${thread.tid} ${thread.name ?? ''} (${shortCount(thread.instructions)})`]);
  fill(root,
    h('div', { class: 'toolbar profile-toolbar' },
      filter,
      picker('Thread', [['', 'All'], ...threadChoices], query.get('tid') ?? '', chooseThread),
      modulePicker,
      h('span', { class: 'profile-downloads' }, downloads(trace, () => shown?.rows ?? []))),
    body);
  await load(ofThread);
}
