// The daemon's public API. Paths begin with a slash, as in openapi.yaml.
import { h } from './dom.js';
import { queryString } from './route.js';
import { askForToken, token } from './token.js';

/** @typedef {import('./route.js').Query} Query */

/**
 * The members of openapi.yaml's Trace that the dashboard uses.
 * @typedef {object} Trace
 * @property {string} id
 * @property {string} name
 * @property {'intel-pt' | 'ftrace' | 'kernel-dump'} kind
 * @property {string} mode
 * @property {'indexing' | 'ready' | 'needs-module' | 'failed'} state
 * @property {boolean} indexing
 * @property {string | null} failure
 * @property {number} revision
 * @property {Record<string, string>} tags
 * @property {number | null} instructions
 * @property {number | null} errors
 * @property {number | null} events
 * @property {number | null} threadCount
 * @property {number | null} mainTid
 * @property {number} sizeBytes
 * @property {number} traceBytes
 * @property {{ code: string, detail: string }[]} warnings
 * @property {'passed' | 'failed' | 'unknown'} outcome
 * @property {{ signature: string, test: string | null, kind: string, message: string | null, function: string | null,
 *   file: string | null, line: number | null } | null} firstFailure
 * @property {number | null} exitStatus
 * @property {string | null} signal
 * @property {number | null} failingTid
 * @property {number[]} cpus
 * @property {{ backend: string | null, host: string | null, command: string[], timedOut: boolean, hasMemory?: boolean } | null} recording
 * @property {boolean} pinned
 * @property {string} createdAt
 * @property {string | null} expiresAt
 */

/** A refusal, or with status 0, no reply at all. */
export class Problem extends Error {
  /**
   * @param {number} status
   * @param {string} detail
   * @param {{ pointer: string, detail: string }[]} errors
   * @param {string | null} code
   */
  constructor(status, detail, errors = [], code = null) {
    super(detail);
    this.status = status;
    this.detail = detail;
    this.errors = errors;
    this.code = code;
  }
}

const unreachable = () => new Problem(0, 'The server did not answer. Check that it is running, and the network.');

/**
 * Relative to the page, since a proxy may serve the daemon under a prefix.
 * @param {string} path
 * @param {Query | null} [query]
 */
export function url(path, query) {
  return new URL(`.${path}${queryString(query)}`, document.baseURI).href;
}

/** @param {Response} response */
async function problemOf(response) {
  const body = await response.json().catch(() => null);
  return new Problem(response.status, body?.detail ?? `The server answered ${response.status}.`, body?.errors, body?.code);
}

/**
 * Tries until a token is accepted, or the user declines to give one.
 * @param {(headers: Record<string, string>) => Promise<Response>} attempt
 */
async function authorised(attempt) {
  for (;;) {
    const sent = token();
    const response = await attempt(sent ? { Authorization: `Bearer ${sent}` } : {});
    if (response.ok) return response;
    const problem = await problemOf(response);
    if (problem.status !== 401) throw problem;
    if (token() === sent && !await askForToken(sent ? problem.detail : '')) throw problem;
  }
}

/**
 * @param {string} path
 * @param {Query | null} [query]
 * @param {RequestInit} [options]
 */
function request(path, query, options) {
  return authorised((headers) => fetch(url(path, query), { ...options, headers }).catch((error) => {
    throw options?.signal?.aborted ? error : unreachable();
  }));
}

/**
 * @param {string} path
 * @param {Query | null} [query]
 * @param {AbortSignal} [signal]
 * @returns {Promise<any>}
 */
export async function get(path, query, signal) {
  return (await request(path, query, { signal })).json();
}

/**
 * @param {string} path
 * @param {Query | null} [query]
 * @param {AbortSignal} [signal]
 */
export async function getText(path, query, signal) {
  return (await request(path, query, { signal })).text();
}

/**
 * @param {string} path
 * @param {object} changes
 * @returns {Promise<any>}
 */
export async function patch(path, changes) {
  return (await request(path, null, { method: 'PATCH', body: JSON.stringify(changes) })).json();
}

/** @param {string} path */
export async function post(path) {
  await request(path, null, { method: 'POST' });
}

/**
 * @param {string} path
 * @param {Query | null} [query]
 */
export async function remove(path, query) {
  await request(path, query, { method: 'DELETE' });
}

/**
 * Posts a body with XMLHttpRequest, since fetch() reports no progress.
 * @param {string} path
 * @param {Query} query
 * @param {Blob | FormData} body
 * @param {{ signal?: AbortSignal, headers?: Record<string, string>, onProgress?: (sent: number, total: number) => void }} [options]
 * @returns {Promise<any>}
 */
export async function upload(path, query, body, { signal, headers: own, onProgress } = {}) {
  const response = await authorised((headers) => new Promise((resolve, reject) => {
    signal?.throwIfAborted();
    const xhr = new XMLHttpRequest();
    xhr.open('POST', url(path, query));
    for (const [name, value] of Object.entries({ ...headers, ...own })) xhr.setRequestHeader(name, value);
    xhr.upload.onprogress = (event) => onProgress?.(event.loaded, event.total);
    xhr.onload = () => resolve(new Response(xhr.responseText, { status: xhr.status }));
    xhr.onerror = () => reject(unreachable());
    xhr.onabort = () => reject(signal?.reason);
    signal?.addEventListener('abort', () => xhr.abort());
    xhr.send(body);
  }));
  return response.json();
}

/**
 * Saves a reply as a file. A link cannot carry a token, so with one the reply arrives whole first.
 * @param {string} path
 * @param {Query} [query]
 * @param {string} [fallback] the file's name, if the reply has none
 */
export async function download(path, query, fallback = path.split('/').at(-1)) {
  const stop = new AbortController();
  const response = await request(path, query, { signal: stop.signal });
  const name = response.headers.get('Content-Disposition')?.match(/filename="(.+)"/)?.[1] ?? fallback;
  const link = h('a', { download: name, href: url(path, query) });
  if (token()) {
    link.href = URL.createObjectURL(await response.blob());
    setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
  }
  stop.abort();
  link.click();
}
