// Values as people read them. An unknown value is a dash.
import { withPageRemedy } from './remedies.js';

const UNKNOWN = '–';

const exact = new Intl.NumberFormat('en-US');

/**
 * @param {number} value
 * @param {number} base
 * @param {string[]} units
 */
function scaled(value, base, units) {
  let step = 0;
  for (; Math.abs(value) >= 999.5 && step < units.length - 1; step++) value /= base;
  return `${step && Math.abs(value) < 999.5 ? value.toPrecision(3) : Math.round(value)} ${units[step]}`.trim();
}

/**
 * 1,234,567
 * @param {number | bigint | null | undefined} value
 */
export function count(value) {
  return value == null ? UNKNOWN : exact.format(value);
}

/**
 * 1.23 M
 * @param {number | null | undefined} value
 */
export function shortCount(value) {
  return value == null ? UNKNOWN : scaled(value, 1000, ['', 'k', 'M', 'G', 'T']);
}

/**
 * 1 thread, 2 threads
 * @param {number} value
 * @param {string} noun
 */
export function plural(value, noun) {
  return `${count(value)} ${noun}${value === 1 ? '' : 's'}`;
}

/** @param {number | null | undefined} value */
export function bytes(value) {
  return value == null ? UNKNOWN : scaled(value, 1024, ['B', 'KiB', 'MiB', 'GiB', 'TiB']);
}

/** @param {number | bigint | string | null | undefined} nanoseconds */
export function duration(nanoseconds) {
  return nanoseconds == null ? UNKNOWN : scaled(Number(nanoseconds), 1000, ['ns', 'µs', 'ms', 's']);
}

/**
 * In local time: 2025-01-31 09:30:00
 * @param {string} timestamp
 */
export function time(timestamp) {
  return new Date(timestamp).toLocaleString('sv-SE');
}

/**
 * "5 min ago", or after a week, the date.
 * @param {string} timestamp
 */
export function ago(timestamp) {
  const minutes = Math.floor((Date.now() - Date.parse(timestamp)) / 60_000);
  const hours = Math.floor(minutes / 60);
  if (minutes < 1) return 'just now';
  if (hours < 1) return `${minutes} min ago`;
  if (hours < 24) return `${hours} h ago`;
  return hours < 7 * 24 ? `${plural(Math.floor(hours / 24), 'day')} ago` : time(timestamp).split(' ')[0];
}

/** @param {string} path */
export function baseName(path) {
  return path.slice(path.lastIndexOf('/') + 1);
}

/**
 * Code without a symbol is known by its module and its entry there, as a search takes it: libc.so.6+0x271d0
 * @param {{ function: string | null, module?: string | null }} code
 * @param {string} entry
 */
export function functionName(code, entry) {
  return code.function ?? `${code.module}+${entry}`;
}

/**
 * ledger.c:16, or nothing.
 * @param {{ file?: string | null, line?: number | null }} place
 */
export function fileLine({ file, line }) {
  return file ? baseName(file) + (line ? `:${line}` : '') : '';
}

/**
 * A message of the daemon, for the page. Those begin in lower case; a first word that may be a name is left alone.
 * @param {string} text
 */
export function sentence(text) {
  return withPageRemedy(text).replace(/^[a-z](?=[a-z]* )/, (letter) => letter.toUpperCase());
}
