// A remark under the toolbar, which stays until the cursor moves.
import { Problem } from '../../lib/api.js';
import { fill, h } from '../../lib/dom.js';
import { sentence } from '../../lib/format.js';
import { explain } from '../../lib/states.js';

export class Status {
  element = h('div', { class: 'tl-status', role: 'status' });

  /** @param {() => void} retry */
  constructor(retry) {
    this.retry = retry;
  }

  /** @param {string} text @param {HTMLElement} [button] */
  say(text, button) {
    fill(this.element, sentence(text) || null, button);
  }

  /** @param {unknown} error */
  fail = (error) => {
    const status = error instanceof Problem ? error.status : 0;
    // A 409 means that a new index has renumbered the instructions.
    const onclick = status === 409 ? () => location.reload() : this.retry;
    fill(this.element,
      h('span', { class: 'bad' }, explain(error)),
      status !== 400 && h('button', { onclick }, 'Try again'));
  };
}
