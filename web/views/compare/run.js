// One of the two runs, with what the page must know to name its parts.
import { Problem, get } from '../../lib/api.js';
import { getAll } from '../../lib/pages.js';

/**
 * @typedef {{ tid: number, name: string | null, instructions: number, main: boolean }} Thread
 * @typedef {{ stale: string | null, lines: { text: string, changed?: boolean }[] }} Source
 * @typedef {Awaited<ReturnType<typeof openRun>>} Run
 */

/** More than a trace may keep. */
const MAX_FILES = 20_000;

/**
 * @param {import('../../lib/api.js').Trace} trace
 * @param {string} against the other run's id
 * @param {AbortSignal} signal
 */
export async function openRun(trace, against, signal) {
  if (trace.kind !== 'intel-pt') throw new Problem(400, `${trace.name} is a kernel trace, and has no instructions to compare.`);
  const path = `/v1/traces/${trace.id}`;
  /** @type {[Thread[], { name: string, own: boolean }[], { root: string | null, files: { file: string }[] }]} */
  const [threads, modules, { root, files }] = await Promise.all([
    getAll(`${path}/threads`, 'threads', {}, signal),
    getAll(`${path}/modules`, 'modules', {}, signal),
    get(`${path}/source`, { limit: MAX_FILES }, signal),
  ]);
  const names = new Map(threads.map(({ tid, name, main }) => [tid, `${name ?? 'thread'} ${tid}${main && threads.length > 1 ? ' (main)' : ''}`]));
  const kept = files.map(({ file }) => file);
  /** @type {Map<string, Source>} */
  const sources = new Map();
  return {
    trace, threads, modules, root, files: kept,

    /** @param {number} tid @param {number | null} [goroutine] */
    threadName: (tid, goroutine) => (goroutine ? `goroutine ${goroutine}` : names.get(tid) ?? `thread ${tid}`),

    /** Null if the file was not kept. @param {string | null | undefined} file */
    async source(file) {
      if (!file || !kept.includes(file)) return null;
      if (!sources.has(file)) sources.set(file, await get(`${path}/source`, { file, against }, signal));
      return sources.get(file) ?? null;
    },
  };
}
