// A group's runs by day: a bar for each, with failures below passes.
import { h } from '../../lib/dom.js';
import { count } from '../../lib/format.js';

const DAY_MS = 24 * 60 * 60 * 1000;

/** @typedef {{ from: string, failed: number[], passed: number[] }} History */

/** @param {number[]} counts */
const sum = (counts) => counts.reduce((total, each) => total + each, 0);

/** @param {History} history */
export function historyChart({ from, failed, passed }) {
  const most = Math.max(...failed.map((each, day) => each + passed[day]));
  /** @type {(tone: string, runs: number) => HTMLElement | null} */
  const bar = (tone, runs) => {
    if (!runs) return null;
    const element = h('span', { class: tone });
    element.style.height = `${100 * runs / most}%`;
    return element;
  };
  const days = failed.map((each, day) => {
    const date = new Date(Date.parse(from) + day * DAY_MS).toISOString().slice(0, 10);
    return h('span', { title: `${date} (UTC): ${count(each)} failed, ${count(passed[day])} passed` }, bar('good', passed[day]), bar('bad', each));
  });
  return h('figure', { class: 'history' },
    h('div', { 'aria-hidden': true }, days),
    h('figcaption', { class: 'muted' }, `Last ${failed.length} days: ${count(sum(failed))} failed, ${count(sum(passed))} passed`));
}
