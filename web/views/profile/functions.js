// The functions of a profile: what each is called, and where it opens.
import { fileLine, functionName } from '../../lib/format.js';
import { href } from '../../lib/route.js';

/**
 * @typedef {{ function: string | null, module: string, offset: string, file: string | null, line: number | null, tid: number,
 *   calls: number, selfInstructions: number, totalInstructions: number }} Listed
 * @typedef {Listed & { name: string, place: string, link: string }} Row
 */

/** What tells a function from all others. @param {{ module: string | null, offset: string }} code */
export const keyOf = ({ module, offset }) => functionName({ function: null, module }, offset);

/** @param {string[]} texts */
function repeated(texts) {
  const seen = new Set();
  return new Set(texts.filter((text) => seen.has(text) || !seen.add(text)));
}

/**
 * Namesakes are told apart by their lines or, failing that, their entries.
 * @param {string} id of the trace
 * @param {Listed[]} functions
 * @returns {Row[]}
 */
export function describe(id, functions) {
  /** @param {Listed} row */
  const look = (row) => `${row.function} ${row.module} ${fileLine(row)}`;
  const names = repeated(functions.map((row) => functionName(row, row.offset)));
  const looks = repeated(functions.filter((row) => row.function).map(look));
  return functions.map((row) => {
    const name = functionName(row, row.offset);
    const place = [fileLine(row), looks.has(look(row)) && `+${row.offset}`].filter(Boolean).join(' ');
    return { ...row, name, place, link: href(`/traces/${id}`, { tid: row.tid, find: names.has(name) ? keyOf(row) : name }) };
  });
}

/** @param {number} value @param {number} whole */
export function percent(value, whole) {
  const share = 100 * value / whole;
  return `${share && share < 0.05 ? '<0.1' : share.toFixed(1)}%`;
}

/** Whether the filter keeps a function. @param {{ name: string, place?: string }} row @param {string} text in lower case */
export const isWanted = ({ name, place = '' }, text) => `${name} ${place}`.toLowerCase().includes(text);
