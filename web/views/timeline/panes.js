// What is under the chart: the code beside the stack and the output or, on a phone, one of them at a time.
import { fill, h } from '../../lib/dom.js';
import { replaceQuery } from '../../lib/route.js';
import { split } from './splitter.js';

/** @typedef {{ source?: HTMLElement, instructions: HTMLElement, stack: HTMLElement, output?: HTMLElement }} Elements */
/** @typedef {keyof Elements} Name */

/** @type {Record<Name, string>} */
const LABELS = { source: 'Source', instructions: 'Instructions', stack: 'Stack', output: 'Output' };
const phone = matchMedia('(width < 640px)');

export class Panes {
  element = h('div', { class: 'tl-panes' });
  /** @type {Name[]} Those that have tabs. */
  #names = [];
  #tabs = h('div', { class: 'tl-tabs', role: 'group', 'aria-label': 'Panes' });

  /** @param {Elements} elements @param {string | null} wanted @param {AbortSignal} signal */
  constructor(elements, wanted, signal) {
    this.elements = elements;
    this.open = /** @type {Name} */ (wanted);
    phone.addEventListener('change', () => this.#arrange(), { signal });
    this.#arrange();
  }

  /** Whether steps go by the lines of own code. */
  get followsSource() {
    return Boolean(this.elements.source) && this.open !== 'instructions';
  }

  /** Between the source and the instructions. */
  toggle() {
    this.#choose(this.open === 'instructions' ? this.#names[0] : 'instructions');
  }

  #arrange() {
    const { elements } = this;
    const { stack, output } = elements;
    this.#names = /** @type {Name[]} */ (Object.keys(LABELS)).slice(0, phone.matches ? 4 : 2).filter((name) => elements[name]);
    fill(this.#tabs, this.#names.map((name) => h('button', { onclick: () => this.#choose(name) }, LABELS[name])));
    this.#tabs.hidden = this.#names.length === 1;
    const tabbed = h('div', { class: 'tl-tabbed' }, this.#tabs, this.#names.map((name) => elements[name]));
    for (const element of [stack, output]) element?.style.removeProperty('flex');
    fill(this.element, phone.matches ? tabbed
      : split('row', 'Width of the code', 62, tabbed, output ? split('column', 'Height of the stack', 55, stack, output) : stack));
    this.#show(this.#names.includes(this.open) ? this.open : this.#names[0]);
  }

  /** @param {Name} name */
  #choose(name) {
    replaceQuery({ pane: name === this.#names[0] ? null : name });
    this.#show(name);
  }

  /** @param {Name} open */
  #show(open) {
    this.open = open;
    for (const [name, element] of Object.entries(this.elements)) {
      if (element) element.hidden = name !== open && this.#names.some((each) => each === name);
    }
    this.#names.forEach((name, at) => { this.#tabs.children[at].ariaPressed = String(name === open); });
  }
}
