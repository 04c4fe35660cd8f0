// What the command wrote. A click on a line goes to its write.
import { Problem } from '../../lib/api.js';
import { chooseByArrows } from '../../lib/controls.js';
import { fill, h } from '../../lib/dom.js';
import { bytes, count } from '../../lib/format.js';
import { current, href } from '../../lib/route.js';
import { empty, failure, loading } from '../../lib/states.js';
import { Lines, isSelecting } from './lines.js';

/**
 * A write, or a line with the place of its first write.
 * @typedef {{ stream: string | null, tid: number | null, index: number | null, text: string, omittedBytes?: number }} Piece
 */

const PAGE_PIECES = 2000;
// In pixels: a letter of the listing's font at most, and the padding with a scrollbar.
const LETTER = 7.3;
const BESIDE = 40;
// Colours and other commands to a terminal, and control characters but for the tab.
const CONTROLS = /\p{Cc}\[[0-?]*[ -/]*[@-~]|[^\P{Cc}\t]/gu;

export class Output {
  /** @type {Piece[]} */
  #written = [];
  /** @type {Piece[]} The lines, wrapped to the pane's width. */
  #rows = [];
  #columns = 80;
  /** Where wrapping takes up when more has come: at the last line, which may have grown. */
  #resume = { line: 0, row: 0 };
  /** Whether the last line has not ended. */
  #isInLine = false;
  /** The last row that this thread had written at the cursor, or -1. */
  #latest = -1;
  #notice = h('div', { class: 'scroll' }, loading());

  /** @param {import('./view.js').Shared} shared */
  constructor(shared) {
    this.shared = shared;
    const make = (/** @type {number} */ first, /** @type {number} */ end) =>
      h('div', { class: 'listing' }, this.#rows.slice(first, end).map((line) => this.#row(line)));
    this.lines = new Lines('Lines written', make, (row, at) => this.#mark(row, at), shared.thread.signal);
    chooseByArrows(this.lines.element, 'a');
    this.element = h('section', { class: 'tl-output', 'aria-label': 'Output' },
      h('div', { class: 'tl-heading' }, 'Output'), this.#notice, this.lines.element);
    shared.position.addEventListener('move', () => this.#follow());
    const observer = new ResizeObserver(([{ contentRect: { width } }]) => {
      const columns = Math.floor((width - BESIDE) / LETTER);
      if (columns > 0 && columns !== this.#columns) this.#wrap(columns);
    });
    observer.observe(this.element);
    shared.thread.signal.addEventListener('abort', () => observer.disconnect());
    this.#load(null);
  }

  /** @param {string | null} cursor */
  async #load(cursor) {
    try {
      do {
        const page = await this.shared.thread.askTrace('output', { limit: PAGE_PIECES, cursor });
        for (const piece of page.pieces) this.#add(piece);
        this.#say(page.total ? null : empty('It wrote nothing'));
        this.#wrap(this.#columns);
        cursor = page.nextCursor;
      } while (cursor);
    } catch (error) {
      this.#say(error instanceof Problem && error.status === 404 ? empty('The output was not kept') : failure(error, () => this.#load(cursor)));
    }
  }

  /** @param {HTMLElement | null} notice */
  #say(notice) {
    fill(this.#notice, notice);
    this.#notice.hidden = !notice;
    this.lines.element.hidden = Boolean(notice);
  }

  /** @param {Piece} piece */
  #add(piece) {
    if (piece.omittedBytes) {
      this.#written.push({ ...piece, index: null, text: `… ${bytes(piece.omittedBytes)} left out …` });
      this.#isInLine = false;
      return;
    }
    for (const [text] of piece.text.matchAll(/[^\n]*\n|[^\n]+/g)) {
      const last = this.#written.at(-1);
      if (last && this.#isInLine && last.tid === piece.tid && last.stream === piece.stream) {
        last.text += text;
        last.index ??= piece.index;
      } else {
        this.#written.push({ ...piece, text });
      }
      this.#isInLine = !text.endsWith('\n');
    }
  }

  /** @param {number} columns */
  #wrap(columns) {
    const fitting = new RegExp(`.{1,${columns}}`, 'gsu');
    if (columns !== this.#columns) this.#resume = { line: 0, row: 0 };
    this.#columns = columns;
    this.#rows.length = this.#resume.row;
    for (let at = this.#resume.line; at < this.#written.length; at++) {
      const line = this.#written[at];
      this.#resume = { line: at, row: this.#rows.length };
      for (const text of line.text.replace(CONTROLS, '').match(fitting) ?? ['']) this.#rows.push({ ...line, text });
    }
    this.#latest = -1;
    this.lines.reset(this.#rows.length);
    this.#follow();
  }

  /** @param {Piece} line */
  #row({ stream, tid, index, text, omittedBytes }) {
    const { thread, position } = this.shared;
    const code = h('code', null, text);
    const kind = `listing-line ${omittedBytes ? 'omitted' : stream ?? ''}`;
    if (index === null) return h('div', { class: kind, title: !omittedBytes && 'The trace does not show this write' }, code);
    /** @param {MouseEvent} event */
    const onclick = (event) => {
      if (event.ctrlKey || event.metaKey || event.shiftKey) return;
      if (tid === thread.tid || isSelecting()) event.preventDefault();
      if (tid === thread.tid && !isSelecting()) position.jump(index);
    };
    const title = `Written to ${stream ?? 'the output'} by thread ${tid} at #${count(index)}`;
    return h('a', { class: kind, href: href(current().path, { tid, at: index }), draggable: 'false', title, onclick }, code);
  }

  /** @param {HTMLElement} row @param {number} at */
  #mark(row, at) {
    const { tid, index } = this.#rows[at];
    const isOurs = tid === this.shared.thread.tid && index !== null;
    row.dataset.mark = !isOurs ? '' : at > this.#latest ? 'idle' : index === this.#rows[this.#latest].index ? 'current' : '';
    if (index !== null) row.tabIndex = at === Math.max(0, this.#latest) ? 0 : -1;
  }

  #follow() {
    const { thread, position } = this.shared;
    const before = this.#latest;
    this.#latest = this.#rows.findLastIndex(({ tid, index }) => tid === thread.tid && index !== null && index <= position.at);
    this.lines.remark();
    // One write may hold many lines, and the one that was clicked should stay in sight.
    const wasClicked = this.lines.element.matches(':focus-within') && this.#rows[this.#latest]?.index === position.at;
    if (this.#latest !== before && !wasClicked) this.lines.reveal(Math.max(0, this.#latest));
  }
}
