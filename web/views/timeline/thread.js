// One thread of a trace, as the API answers for it.
import { get } from '../../lib/api.js';

export class Thread {
  /**
   * @param {{id: string, revision: number}} trace
   * @param {{tid: number, instructions: number}} listed
   * @param {AbortSignal} signal Ends every request.
   */
  constructor(trace, listed, signal) {
    this.path = `/v1/traces/${trace.id}/threads/${listed.tid}`;
    this.revision = trace.revision;
    this.total = listed.instructions;
    this.signal = signal;
  }

  /**
   * @param {string} route
   * @param {Record<string, string | number | null>} query
   * @param {AbortSignal} [stale] Ends this request.
   * @returns {Promise<any>}
   */
  ask(route, query, stale) {
    const signal = stale ? AbortSignal.any([this.signal, stale]) : this.signal;
    return get(`${this.path}/${route}`, { ...query, revision: this.revision }, signal);
  }
}
