// One thread of a trace, as the API answers for it.
import { get } from '../../lib/api.js';

/**
 * @typedef {{ matches: { index: number }[], hint?: string | null, caveat?: string | null, inlined?: boolean,
 *   ongoing?: boolean }} Matches
 */

export class Thread {
  /**
   * @param {{id: string, revision: number}} trace
   * @param {{tid: number, instructions: number}} listed
   * @param {AbortSignal} signal Ends every request.
   */
  constructor(trace, listed, signal) {
    this.path = `/v1/traces/${trace.id}`;
    this.tid = listed.tid;
    this.revision = trace.revision;
    this.total = listed.instructions;
    this.signal = signal;
  }

  /**
   * @param {string} route
   * @param {Record<string, string | number | boolean | null>} query
   * @param {AbortSignal} [stale] Ends this request.
   * @returns {Promise<any>}
   */
  askTrace(route, query, stale) {
    const signal = stale ? AbortSignal.any([this.signal, stale]) : this.signal;
    return get(`${this.path}/${route}`, { ...query, revision: this.revision }, signal);
  }

  /** @type {Thread['askTrace']} */
  ask(route, query, stale) {
    return this.askTrace(`threads/${this.tid}/${route}`, query, stale);
  }

  /**
   * The page of a search that has the nearest match, or else its last.
   * @param {Record<string, string | boolean>} wanted
   * @param {boolean} backward
   * @param {number} from The first index that may match.
   * @param {AbortSignal} stale
   * @param {(index: number) => void} onProgress
   * @returns {Promise<Matches>}
   */
  async nearest(wanted, backward, from, stale, onProgress) {
    const query = { ...wanted, direction: backward ? 'backward' : 'forward', limit: 1 };
    while (from >= 0 && from < this.total) {
      const page = await this.ask('search', { ...query, from }, stale);
      if (page.matches.length || page.next === null) return page;
      from = page.next;
      onProgress(from);
    }
    return { matches: [] };
  }
}
