import { get } from './api.js';

/**
 * Every item of a route that is paged by `cursor`.
 * @param {string} path
 * @param {string} member of the reply, which holds the items
 * @param {Record<string, import('./route.js').Value>} query
 * @param {AbortSignal} signal
 * @returns {Promise<any[]>}
 */
export async function getAll(path, member, query, signal) {
  const pages = [];
  let cursor = null;
  do {
    const page = await get(path, { ...query, limit: 20_000, cursor }, signal);
    pages.push(page[member]);
    cursor = page.nextCursor;
  } while (cursor);
  return pages.flat();
}
