// The flame graph: each path of calls is as wide as the instructions under it, with callees under their callers.
import { get } from '../../lib/api.js';
import { loader } from '../../lib/controls.js';
import { fill, h } from '../../lib/dom.js';
import { functionName, plural } from '../../lib/format.js';
import { current, replaceQuery } from '../../lib/route.js';
import { isWanted, keyOf, percent } from './functions.js';

/**
 * @typedef {{ id: number, parent: number | null, depth: number, function: string | null, module: string | null, offset: string,
 *   own: boolean, selfInstructions: number, totalInstructions: number }} Path
 */

const MAX_PATHS = 3000;
// As in style.css.
const ROW = 18;
const NARROWEST_SHARE = 0.0005;
const NARROWEST_LABEL_PIXELS = 30;

/**
 * Each path's left edge and width, as shares of `whole`. The callers of the path that is zoomed to fill the width.
 * @param {Path[]} paths each after its parent
 * @param {number} whole
 */
function layOut(paths, whole) {
  /** @type {Map<number | null, number>} Where each path's next callee goes. */
  const edges = new Map([[null, 0]]);
  return paths.map((path) => {
    const left = edges.get(path.parent) ?? 0;
    const width = Math.min(1, path.totalInstructions / whole);
    edges.set(path.parent, left + width).set(path.id, left);
    return { path, left, width };
  }).filter(({ width }) => width >= NARROWEST_SHARE);
}

export class Flame {
  /** @type {{ element: HTMLElement, name: string, place?: string }[]} */
  #boxes = [];
  #wanted = '';
  #caption = h('div', { class: 'flame-caption' });
  #graph = h('div', { class: 'scroll' });
  element = h('section', { class: 'flame', 'aria-label': 'Flame graph' }, this.#caption, this.#graph);

  /**
   * @param {string} id of the trace
   * @param {import('./functions.js').Row[]} rows
   * @param {import('../../lib/palette.js').Palette} palette
   * @param {AbortSignal} signal
   */
  constructor(id, rows, palette, signal) {
    this.id = id;
    this.rows = new Map(rows.map((row) => [keyOf(row), row]));
    this.palette = palette;
    this.loader = loader(this.#graph, signal);
  }

  /** Shows the thread, the module and the zoom that the URL names. */
  async load() {
    const [tid, module, under] = ['tid', 'module', 'under'].map((name) => current().query.get(name));
    const hadFocus = this.element.matches(':focus-within');
    fill(this.#caption, under && this.#wholeButton());
    await this.loader(async (signal) => {
      const { paths, instructions } = await get(`/v1/traces/${this.id}/paths`, { tid, module, under, limit: MAX_PATHS }, signal);
      return this.#draw(paths, instructions, under ? Number(under) : null);
    });
    const zoomed = /** @type {HTMLElement | null} */ (this.#graph.querySelector('[aria-current]'));
    this.#graph.scrollTop = zoomed ? zoomed.offsetTop - 2 * ROW : 0;
    if (hadFocus) (zoomed ?? this.#graph.querySelector('button'))?.focus({ preventScroll: true });
  }

  /** Dims the functions that the filter leaves out. @param {string} text */
  highlight(text) {
    this.#wanted = text;
    for (const box of this.#boxes) box.element.classList.toggle('dim', !isWanted(box, text));
  }

  /** @param {number | null} under */
  #zoom(under) {
    replaceQuery({ under });
    this.load();
  }

  #wholeButton() {
    return h('button', { onclick: () => this.#zoom(null) }, 'Show all');
  }

  /** @param {Path[]} paths @param {number} instructions @param {number | null} under */
  #draw(paths, instructions, under) {
    const zoomed = paths.find(({ id }) => id === under);
    const placed = layOut(paths, zoomed?.totalInstructions ?? instructions);
    this.#boxes = placed.map(({ path, left, width }) => this.#box(path, left, width, instructions, path === zoomed));
    this.highlight(this.#wanted);
    const link = zoomed && this.rows.get(keyOf(zoomed))?.link;
    fill(this.#caption, !zoomed ? h('span', { class: 'muted' }, 'Flame graph. Click a function to zoom to it.') : [
      h('span', { class: 'mono' }, functionName(zoomed, zoomed.offset)),
      h('span', { class: 'muted' }, percent(zoomed.totalInstructions, instructions)),
      link && h('a', { href: link }, 'Open in the timeline'),
      this.#wholeButton(),
    ]);
    const sheet = h('div', { class: 'flame-sheet' }, this.#boxes.map(({ element }) => element));
    sheet.style.height = `${(Math.max(0, ...placed.map(({ path }) => path.depth)) + 1) * ROW}px`;
    return sheet;
  }

  /** @param {Path} path @param {number} left @param {number} width @param {number} instructions @param {boolean} isZoomed */
  #box(path, left, width, instructions, isZoomed) {
    const name = functionName(path, path.offset);
    const place = this.rows.get(keyOf(path))?.place;
    const title = [
      name,
      [path.module, place].filter(Boolean).join(' · '),
      `${plural(path.totalInstructions, 'instruction')}, ${percent(path.totalInstructions, instructions)}`,
      `${percent(path.selfInstructions, instructions)} in the function itself`,
    ].filter(Boolean).join('\n');
    const isLabelled = width * innerWidth >= NARROWEST_LABEL_PIXELS;
    const element = h('button', { title, tabindex: isLabelled ? null : -1, 'aria-current': isZoomed || null, onclick: () => this.#zoom(path.id) },
      isLabelled && name);
    Object.assign(element.style, { top: `${path.depth * ROW}px`, left: `${100 * left}%`, width: `${100 * width}%` });
    for (const theme of ['light', 'dark']) {
      element.style.setProperty(`--${theme}`, this.palette.colour(path.module, path.function ?? path.offset, theme === 'dark', path.own));
    }
    return { element, name, place };
  }
}
