// The search box: jumps to where a function, a line or an address ran, or to an index.
import { h } from '../../lib/dom.js';
import { count } from '../../lib/format.js';
import { replaceQuery } from '../../lib/route.js';

/** The parameter of the search route that a text stands for. @param {string} text */
function kindOf(text) {
  if (/^0x[0-9a-f]+$/i.test(text)) return 'address';
  return /[^:]:\d+$/.test(text) ? 'line' : 'function';
}

export class Search {
  busy = false;
  #stale = new AbortController();

  /** @param {import('./view.js').Shared} shared @param {string} text */
  constructor(shared, text) {
    this.shared = shared;
    const placeholder = 'function, file:line, 0xaddress or #index';
    const attributes = { type: 'search', placeholder, 'aria-label': 'Find', title: 'Find (/)', spellcheck: 'false' };
    this.input = h('input', attributes);
    this.input.value = text;
    this.input.addEventListener('keydown', (event) => this.#press(event));
    this.input.addEventListener('input', () => {
      this.#stale.abort();
      shared.status.say('');
      if (!this.input.value) replaceQuery({ find: null });
    });
    shared.position.addEventListener('move', () => this.#stale.abort());
    /** @param {string} label @param {string} keys @param {boolean} backward */
    const button = (label, keys, backward) => {
      const onclick = () => this.find(backward);
      return h('button', { 'aria-label': label, title: `${label} (${keys})`, onclick }, backward ? '‹' : '›');
    };
    const buttons = [button('Previous match', 'Shift+N', true), button('Next match', 'N', false)];
    this.element = h('div', { class: 'tl-group tl-search', role: 'search' }, this.input, ...buttons);
  }

  /**
   * Goes to the nearest match, round the thread's end if need be, and says whether there was one.
   * @param {boolean} backward
   * @param {number} [from] The first index that may match.
   */
  async find(backward, from = this.shared.position.at + (backward ? -1 : 1)) {
    const text = this.input.value.trim();
    this.#stale.abort();
    const { signal } = (this.#stale = new AbortController());
    replaceQuery({ find: text || null });
    if (!text) return false;
    if (/^#?\d[\d,]*$/.test(text)) return this.#goTo(Number(text.replace(/\D/g, '')));
    this.busy = true;
    try {
      return await this.#search(text, backward, from, signal);
    } catch (error) {
      if (!signal.aborted) this.shared.status.fail(error);
      return false;
    } finally {
      this.busy = false;
    }
  }

  focus() {
    this.input.focus();
    this.input.select();
  }

  /** @param {KeyboardEvent} event */
  #press(event) {
    if (event.key === 'Enter' && !event.repeat) this.find(event.shiftKey);
    if (event.key !== 'Escape') return;
    event.preventDefault();
    this.#stale.abort();
    this.shared.status.say('');
    this.input.blur();
  }

  /** @param {number} index */
  #goTo(index) {
    const { position, status } = this.shared;
    if (index < position.total) position.jump(index);
    else status.say(`This thread's last instruction is #${count(position.total - 1)}.`);
    return index < position.total;
  }

  /** @param {string} text @param {boolean} backward @param {number} from @param {AbortSignal} stale */
  async #search(text, backward, from, stale) {
    const { position, status } = this.shared;
    const edge = backward ? position.total - 1 : 0;
    let page = await this.#nearest(text, backward, from, stale);
    const wraps = !page.matches.length && !page.hint && from !== edge;
    if (wraps) page = await this.#nearest(text, backward, edge, stale);
    if (!page.matches.length) {
      status.say(page.hint ?? (page.caveat ? `${text} is not in what was kept of this thread.` : `No match for ${text} in this thread.`));
      return false;
    }
    position.jump(page.matches[0].index);
    const notes = [
      wraps && `This is the ${backward ? 'last' : 'first'} match${page.caveat ? ' in what was kept' : ''}.`,
      page.inlined && 'It ran only inlined.',
      page.ongoing && 'Its entry is not in the trace. This is where the thread comes to it.',
    ];
    status.say(notes.filter(Boolean).join(' '));
    return true;
  }

  /** @param {string} text @param {boolean} backward @param {number} from @param {AbortSignal} stale */
  #nearest(text, backward, from, stale) {
    const { thread, status } = this.shared;
    return thread.nearest({ [kindOf(text)]: text, ongoing: true }, backward, from, stale,
      (index) => status.say(`Searching, at #${count(index)}…`));
  }
}
