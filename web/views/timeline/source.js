// The source of the chosen frame, with how often each line ran. A click on a line goes to a run of it.
import { fill, h } from '../../lib/dom.js';
import { baseName, count, fileLine, functionName, plural, shortCount } from '../../lib/format.js';
import { listing, staleBadge } from '../../lib/listing.js';
import { empty, failure, loading } from '../../lib/states.js';
import { Lines, isSelecting } from './lines.js';

/**
 * @typedef {{ file: string, stale: string | null, caveat: string | null, lines: { text: string, count: number | null }[] }} File
 * @typedef {{ root: string | null, files: string[] }} Kept
 */

const MAX_CACHED_FILES = 16;
const LONGEST_EXACT_COUNT = 999_999;

/** @param {File} file @param {number} at from 0 @returns {import('../../lib/listing.js').Line} */
function describe({ lines, caveat }, at) {
  const { text, count: runs } = lines[at];
  const scope = caveat ? ' in what was kept' : '';
  return {
    number: at + 1,
    text,
    gutter: runs === null ? null : runs > LONGEST_EXACT_COUNT ? shortCount(runs) : count(runs),
    title: runs === null ? null : !runs ? `It did not run${scope}`
      : `It ran ${plural(runs, 'time')}${scope}, in all threads. Click for its next run; with Shift, the previous`,
  };
}

export class Source {
  /** @type {Map<string, File>} Oldest first. */
  #cache = new Map();
  /** @type {File | null} */
  #shown = null;
  /** The file that is to be shown. @type {string | null} */
  #path = null;
  #stale = new AbortController();
  #remark = h('span', { class: 'tl-remark' });
  #notice = h('div', { class: 'scroll' }, loading());

  /** @param {import('./view.js').Shared} shared @param {Kept} kept */
  constructor(shared, { root, files }) {
    this.shared = shared;
    this.kept = new Set(files);
    /** @param {string} file */
    const label = (file) => root && file.startsWith(`${root}/`) ? file.slice(root.length + 1) : file;
    /** @type {HTMLSelectElement} */
    this.picker = h('select', { 'aria-label': 'Source file', onchange: () => this.#open(this.picker.value) },
      h('option', { value: '', hidden: true }, 'Choose a file'),
      files.toSorted().map((file) => h('option', { value: file }, label(file))));
    this.runButtons = [true, false].map((backward) => {
      const name = `${backward ? 'Previous' : 'Next'} run of this line`;
      const onclick = () => this.#goTo(Number(this.#line()), backward);
      return h('button', { 'aria-label': name, title: name, disabled: true, onclick }, backward ? '‹' : 'Run ›');
    });
    this.lines = new Lines('Lines', (first, end) => this.#make(first, end), (row, at) => this.#mark(row, at), shared.thread.signal);
    this.lines.element.hidden = true;
    this.lines.element.addEventListener('click', (event) => this.#click(event));
    // Shift and a click would select text.
    this.lines.element.addEventListener('mousedown', (event) => event.shiftKey && event.preventDefault());
    this.element = h('section', { class: 'tl-code', 'aria-label': 'Source' },
      h('div', { class: 'tl-bar' }, this.picker, this.#remark, h('div', { class: 'tl-group' }, this.runButtons)),
      this.#notice, this.lines.element);
    shared.frames.addEventListener('change', () => this.#follow());
    shared.position.addEventListener('move', () => this.#stale.abort());
  }

  #frame() {
    const { stack, chosen } = this.shared.frames;
    return stack?.frames[chosen];
  }

  /** The chosen frame's line, if it is in the file that is shown. */
  #line() {
    const frame = this.#frame();
    return frame && frame.file === this.#shown?.file ? frame.line : null;
  }

  #follow() {
    const frame = this.#frame();
    if (frame?.file && this.kept.has(frame.file)) return this.#open(frame.file);
    this.#path = null;
    const [innermost] = this.shared.frames.stack?.frames ?? [];
    const place = frame ?? innermost;
    const why = !place ? '' : frame?.file ? `The trace does not hold ${baseName(frame.file)}.`
      : `${functionName(place, place.entry)}, in ${place.module}, ${place.own ? 'has no source line here' : 'is not own code'}.`;
    return this.#show(null, empty('No source here', h('p', null, why), h('p', null, 'Step by line to reach own code, or open Instructions.')));
  }

  /** @param {string} path */
  async #open(path) {
    this.#path = path;
    try {
      /** @type {File} */
      const file = this.#cache.get(path) ?? await this.shared.thread.askTrace('source', { file: path });
      this.#cache.delete(path);
      this.#cache.set(path, file);
      if (this.#cache.size > MAX_CACHED_FILES) this.#cache.delete([...this.#cache.keys()][0]);
      if (this.#path === path) this.#show(file, null);
    } catch (error) {
      if (this.#path === path) this.#show(null, failure(error, () => this.#open(path)));
    }
  }

  /** @param {File | null} file @param {HTMLElement | null} notice */
  #show(file, notice) {
    const isNew = file !== this.#shown;
    this.#shown = file;
    this.picker.value = file?.file ?? '';
    fill(this.#notice, notice);
    this.#notice.hidden = !notice;
    this.lines.element.hidden = !file;
    const line = this.#line();
    const { stack, chosen } = this.shared.frames;
    const callee = line !== null && stack?.frames[chosen - 1];
    fill(this.#remark, staleBadge(file?.stale), callee && ` in a call to ${functionName(callee, callee.entry)}`);
    for (const button of this.runButtons) button.disabled = line === null;
    if (isNew) this.lines.reset(file?.lines.length ?? 0);
    else this.lines.remark();
    this.lines.reveal((line ?? 1) - 1);
  }

  /** @param {number} first @param {number} end */
  #make(first, end) {
    const file = this.#shown;
    return file ? listing(Array.from({ length: end - first }, (_, at) => describe(file, first + at)), file.file) : h('div');
  }

  /** @param {HTMLElement} row @param {number} at */
  #mark(row, at) {
    const runs = this.#shown?.lines[at].count;
    row.dataset.mark = at + 1 === this.#line() ? 'current' : runs === 0 ? 'idle' : '';
    row.classList.toggle('ran', Boolean(runs));
  }

  /** @param {MouseEvent} event */
  #click({ target, shiftKey }) {
    const line = Number(/** @type {Element} */ (target).closest('[data-line]')?.getAttribute('data-line'));
    if (line && (shiftKey || !isSelecting())) this.#goTo(line, shiftKey);
  }

  /** To the nearest run in one direction or, from another line, failing that in the other. @param {number} line @param {boolean} backward */
  async #goTo(line, backward) {
    const { thread, position, frames, status } = this.shared;
    if (!this.#shown) return;
    const { file } = this.#shown;
    const isCurrent = line === this.#line();
    this.#stale.abort();
    const { signal } = (this.#stale = new AbortController());
    /** @param {boolean} back */
    const nearest = (back) => thread.nearest({ line: `${file}:${line}` }, back, position.at + (back ? -1 : 1), signal,
      () => status.say('Searching…'));
    try {
      let page = await nearest(backward);
      const turns = !page.matches.length && !page.hint && !isCurrent;
      if (turns) page = await nearest(!backward);
      const place = fileLine({ file, line });
      const scope = page.caveat ? 'what was kept of this thread' : 'this thread';
      const noMore = `${place} has no ${backward ? 'earlier' : 'later'} run in ${scope}.`;
      if (page.matches.length) frames.visit(page.matches[0].index, (frame) => frame.file === file && frame.line === line);
      if (page.matches.length) status.say(turns ? `${noMore} This is its ${backward ? 'first' : 'last'}.` : '');
      else status.say(page.hint?.replace(file, baseName(file)) ?? (isCurrent ? noMore : `${place} has no run in ${scope}. Try another thread.`));
    } catch (error) {
      if (!signal.aborted) status.fail(error);
    }
  }
}
