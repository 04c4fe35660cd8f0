// Links to where a line first ran, when it is not known in which thread.
import { get } from '../../lib/api.js';
import { dialog } from '../../lib/dialog.js';
import { h } from '../../lib/dom.js';
import { getAll } from '../../lib/pages.js';
import { go, href } from '../../lib/route.js';
import { explain } from '../../lib/states.js';

/**
 * Parameters of the search route.
 * @typedef {{ module: string, line: string }} Wanted
 */

/**
 * The timeline's parameters for an instruction, zoomed to the call that it is in.
 * @param {string} path of the threads
 * @param {string} tid
 * @param {number} at
 * @param {AbortSignal} signal
 */
async function aroundCall(path, tid, at, signal) {
  const { frames: [frame] } = await get(`${path}/${tid}/stack`, { at, limit: 1 }, signal);
  return { tid, at, ...frame?.enteredAt != null && { from: frame.enteredAt, to: frame.leftAt } };
}

/**
 * @param {string} id
 * @param {Wanted} wanted
 * @param {AbortSignal} signal
 */
async function firstRun(id, wanted, signal) {
  const path = `/v1/traces/${id}/threads`;
  const threads = (await getAll(path, 'threads', {}, signal)).sort((a, b) => b.main - a.main);
  for (const { tid } of threads) {
    for (let from = 0; from !== null;) {
      const { matches, next, hint } = await get(`${path}/${tid}/search`, { ...wanted, from, limit: 1 }, signal);
      if (matches.length) return aroundCall(path, tid, matches[0].index, signal);
      if (hint) throw new Error(hint);
      from = next;
    }
  }
  throw new Error('Where it ran is not in what was kept.');
}

/**
 * A click searches the threads. Opened in a new tab, it leaves the search to the timeline, which tries one.
 * @param {{ id: string }} trace
 * @param {Wanted} wanted
 * @param {string} text
 * @param {AbortSignal} signal
 */
export function firstRunLink({ id }, wanted, text, signal) {
  const find = wanted.line;
  const link = h('a', { href: href(`/traces/${id}`, { find }) }, text);
  link.addEventListener('click', async (event) => {
    if (event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    link.style.cursor = 'progress';
    try {
      go(`/traces/${id}`, { ...await firstRun(id, wanted, signal), find });
    } catch (error) {
      if (!signal.aborted) dialog({ title: `${text} cannot be opened` }, h('p', { role: 'alert' }, explain(error)));
    }
    link.style.cursor = '';
  });
  return link;
}
