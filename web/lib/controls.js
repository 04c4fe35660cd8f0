// Toolbar controls, and parts of a view that load by themselves.
import { download } from './api.js';
import { dialog } from './dialog.js';
import { fill, h, isShortcut } from './dom.js';
import { icon } from './icons.js';
import { explain, failure, loading } from './states.js';

/**
 * @param {string} label
 * @param {string[][]} choices each one's value and text
 * @param {string} value which is listed even if it is no choice, since it may come from a URL
 * @param {(value: string) => unknown} onChange
 */
export function picker(label, choices, value, onChange) {
  const all = choices.some(([each]) => each === value) ? choices : [...choices, [value, value]];
  const select = h('select', { 'aria-label': label, onchange: (event) => onChange(event.target.value) },
    all.map(([each, text]) => h('option', { value: each, selected: each === value }, text)));
  return h('label', null, label, select);
}

/**
 * A box that `/` jumps to.
 * @param {string} label
 * @param {string | null} value
 * @param {AbortSignal} signal
 * @param {() => unknown} onInput
 */
export function filterBox(label, value, signal, onInput) {
  const input = h('input', {
    type: 'search', size: 30, value, placeholder: label, 'aria-label': label, spellcheck: 'false', oninput: onInput,
  });
  document.addEventListener('keydown', (event) => {
    if (event.key !== '/' || !isShortcut(event)) return;
    event.preventDefault();
    input.select();
  }, { signal });
  return input;
}

/**
 * @param {string} label
 * @param {string} title
 * @param {() => Promise<unknown>} save
 */
export function saveButton(label, title, save) {
  const button = h('button', { title }, icon('download'), label);
  button.addEventListener('click', async () => {
    if (button.ariaBusy) return;
    button.ariaBusy = 'true';
    await save().catch((error) => dialog({ title: 'The download failed' }, h('p', { role: 'alert' }, explain(error))));
    button.ariaBusy = null;
  });
  return button;
}

/**
 * @param {string} label
 * @param {string} title
 * @param {() => Parameters<typeof download>} target as it is at the click
 */
export function downloadButton(label, title, target) {
  return saveButton(label, title, () => download(...target()));
}

/**
 * Gives a function that fills `element` with what it is told to make, showing the wait or the
 * failure. Each call aborts the one before.
 * @param {Element} element
 * @param {AbortSignal} signal
 */
export function loader(element, signal) {
  let last = new AbortController();
  /** @param {(signal: AbortSignal) => Promise<import('./dom.js').Child>} make */
  return async function load(make) {
    last.abort();
    last = new AbortController();
    const own = AbortSignal.any([signal, last.signal]);
    fill(element, loading());
    const content = await make(own).catch((error) => failure(error, () => load(make)));
    if (!own.aborted) fill(element, content);
  };
}

/**
 * Lets the arrow keys move among the links or buttons of a list, and choose them.
 * @param {HTMLElement} list
 * @param {string} selector
 */
export function chooseByArrows(list, selector) {
  list.addEventListener('keydown', (event) => {
    const step = { ArrowUp: -1, ArrowDown: 1 }[event.key];
    const items = [.../** @type {NodeListOf<HTMLElement>} */ (list.querySelectorAll(selector))];
    const at = items.findIndex((item) => item === event.target);
    if (!step || at < 0 || !isShortcut(event)) return;
    event.preventDefault();
    items[at + step]?.focus();
    items[at + step]?.click();
  });
}

/** A command for a shell. @param {string} line */
export function copyable(line) {
  const text = h('code', null, line);
  const button = h('button', {
    type: 'button', 'aria-live': 'polite', onblur: () => { button.textContent = 'Copy'; },
  }, 'Copy');
  button.addEventListener('click', async () => {
    try {
      await navigator.clipboard.writeText(line);
      button.textContent = 'Copied';
    } catch {
      // A page that came by plain HTTP from another host has no clipboard.
      getSelection()?.selectAllChildren(text);
      button.textContent = 'Selected: copy it';
    }
  });
  return h('div', { class: 'panel command' }, text, button);
}
