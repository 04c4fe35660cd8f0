// The router: it shows the view that the URL names, under the header and a trace's tabs.
import { findCall } from './lib/callers.js';
import { fill, h, isShortcut } from './lib/dom.js';
import { current, href } from './lib/route.js';
import { empty, failure, loading } from './lib/states.js';
import { header, showKeys } from './shell/header.js';
import { fetchTrace, notFound, notices, tabBar, tabsOf, titleBar, unreadable } from './shell/trace.js';

/**
 * @typedef {object} Context
 * @property {HTMLElement} root a full-height flex column, for the view to fill
 * @property {import('./lib/api.js').Trace} trace which is ready; absent outside /traces/ID
 * @property {Record<string, string>} params the path's `id`, `tab` and `name`, as in /traces/ID/layers/NAME
 * @property {URLSearchParams} query
 * @property {AbortSignal} signal aborts when the view is left
 */

/**
 * A view's module. What show() throws is displayed, with a way to try again. `?` lists `keys`.
 * @typedef {{ show(context: Context): unknown, keys?: string[][] }} View
 */

/** @type {Record<string, () => Promise<View>>} By path. */
const PAGES = {
  '/': () => import('./views/traces/view.js'),
  '/failures': () => import('./views/failures/view.js'),
  '/api': () => import('./views/api/view.js'),
};

/** @type {Record<string, () => Promise<View>>} By what follows /traces/ID, as in shell/trace.js. */
const TRACE_VIEWS = {
  '/explanation': () => import('./views/explanation/view.js'),
  '/profile': () => import('./views/profile/view.js'),
  '/compare': () => import('./views/compare/view.js'),
  '/kernel': () => import('./views/kernel/view.js'),
  '/events': () => import('./views/events/view.js'),
  '/layers': () => import('./views/layers/view.js'),
  '': () => import('./views/timeline/view.js'),
};

const title = h('div', { class: 'title' });
const tabs = h('nav', { class: 'tabs', 'aria-label': 'Views of this trace', hidden: true });
const notice = h('div', { class: 'notices' });
const main = h('main');

/** @type {Map<string, string>} Where each tab of the open trace was left. */
const visited = new Map();
let shown = { id: '', tabPath: '', leave: new AbortController(), keys: /** @type {string[][]} */ ([]) };

/** @param {import('./lib/api.js').Trace | null} trace */
function frame(trace, tail = '') {
  document.title = trace ? `${trace.name} – tracedepot` : 'tracedepot';
  fill(title, ...trace ? titleBar(trace, () => route()) : []);
  fill(notice, trace && notices(trace));
  tabs.hidden = trace?.state !== 'ready';
  fill(tabs, ...trace ? tabBar(trace, tail, visited) : []);
}

/**
 * @param {(() => Promise<View>) | undefined} load
 * @param {Omit<Context, 'trace'> & Partial<Context>} context
 */
async function showView(load, context) {
  if (!load) return fill(context.root, empty('There is no such page', h('a', { href: '#/' }, 'All traces')));
  const view = await load();
  context.signal.throwIfAborted();
  shown.keys = view.keys ?? [];
  fill(context.root);
  await view.show(/** @type {Context} */ (context));
}

/** @param {Omit<Context, 'trace'>} context */
async function showTrace(context) {
  const { root, params, query, signal } = context;
  let trace = await fetchTrace(params.id, false, signal);
  while (trace && trace.state !== 'ready' && (trace.indexing || trace.state === 'indexing')) {
    frame(trace);
    fill(root, loading('Indexing. The trace opens as soon as it is ready.'));
    trace = await fetchTrace(params.id, true, signal);
  }
  if (trace?.state !== 'ready') {
    frame(trace);
    return fill(root, trace ? unreadable(trace, route) : notFound(params.id));
  }
  const own = tabsOf(trace);
  const hasPosition = ['tid', 'at', 'from', 'to', 'find', 'callOf'].some((name) => query.has(name));
  const tab = params.tab ? own.find(({ tail }) => tail === `/${params.tab}`) : own.find(({ tail }) => hasPosition && !tail) ?? own[0];
  if (!params.tab && tab?.tail) {
    params.tab = tab.tail.slice(1);
    history.replaceState(null, '', href(tab.path, query));
  }
  shown.tabPath = tab?.path ?? '';
  visited.delete(shown.tabPath);
  frame(trace, tab?.tail);
  if (query.has('callOf')) await findCall(trace, query, signal);
  return showView(tab && TRACE_VIEWS[tab.tail], { ...context, trace });
}

/** @param {HashChangeEvent} [event] */
async function route(event) {
  const { path, query } = current();
  const [, id = '', tab = '', name = ''] = path.match(/^\/traces\/([\w-]+)(?:\/(\w+)(?:\/([\w-]+))?)?\/?$/) ?? [];
  if (event && shown.tabPath) visited.set(shown.tabPath, new URL(event.oldURL).hash);
  if (!id || id !== shown.id) {
    visited.clear();
    frame(null);
  }
  shown.leave.abort();
  shown = { id, tabPath: '', leave: new AbortController(), keys: [] };
  const root = h('div', { class: 'view' }, loading());
  fill(main, root);
  const context = { root, params: { id, tab, name }, query, signal: shown.leave.signal };
  try {
    await (id ? showTrace(context) : showView(path.startsWith('/') ? PAGES[path] : undefined, context));
  } catch (error) {
    if (!context.signal.aborted) fill(root, failure(error, route));
  }
}

function help() {
  const tabKeys = [...tabs.querySelectorAll('a')].map((tab, index) => [String(index + 1), tab.text]);
  showKeys([...shown.keys, ...tabs.hidden ? [] : tabKeys, ['?', 'Show these keys']]);
}

// On the window, so that a view's own keys come first.
addEventListener('keydown', (event) => {
  if (!isShortcut(event)) return;
  if (event.key === '?') help();
  else if (/^[1-9]$/.test(event.key) && !tabs.hidden) tabs.querySelectorAll('a')[Number(event.key) - 1]?.click();
});
addEventListener('hashchange', route);
fill(document.body, header(title, help), tabs, notice, main);
route();
