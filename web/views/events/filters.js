// The form that narrows the events. What is typed goes to the daemon as it is.
import { Problem } from '../../lib/api.js';
import { h, isShortcut } from '../../lib/dom.js';
import { empty, explain } from '../../lib/states.js';

/** @typedef {Record<string, string | null>} Filters The parameters of /events, with `instance`. */

/** Each one's label and example. */
export const FIELDS = {
  function: ['Function', 'schedule,vfs_*'],
  task: ['Task', 'init,kworker*'],
  name: ['Event', 'sched_switch,irq:*'],
  cpu: ['CPU', '0,2-7'],
  pid: ['PID', '1,812'],
};

/**
 * @param {Filters} filters
 * @param {AbortSignal} signal
 * @param {(typed: Filters) => void} onSubmit
 */
export function filterForm(filters, signal, onSubmit) {
  const inputs = Object.entries(FIELDS).map(([name, [, placeholder]]) =>
    h('input', { name, placeholder, value: filters[name], size: 1, spellcheck: 'false', autocapitalize: 'off' }));
  /** @param {Event} event */
  const onsubmit = (event) => {
    event.preventDefault();
    onSubmit(Object.fromEntries(inputs.map(({ name, value }) => [name, value.trim()])));
  };
  const form = h('form', { class: 'event-filters', onsubmit },
    Object.entries(FIELDS).map(([name, [label]], at) => h('label', { class: `by-${name}` }, label, inputs[at])),
    h('button', null, 'Filter'));
  document.addEventListener('keydown', (event) => {
    if (event.key !== '/' || !isShortcut(event) || !form.isConnected) return;
    event.preventDefault();
    inputs[0].select();
  }, { signal });
  return form;
}

/**
 * If the daemon refused one of the form's fields, marks that, and gives what to show.
 * @param {HTMLFormElement} form
 * @param {unknown} error
 */
export function refusal(form, error) {
  const name = error instanceof Problem && error.status === 400 && error.detail.match(/^(?:parameter "|“)(\w+)/)?.[1];
  const field = Object.entries(FIELDS).find(([each]) => each === name);
  const input = field && form.elements.namedItem(field[0]);
  if (!field || !(input instanceof HTMLInputElement)) return null;
  input.ariaInvalid = 'true';
  requestAnimationFrame(() => input.focus());
  return empty('This filter cannot be used', h('p', { role: 'alert' }, explain(error).replace(/^“\w+”/, field[1][0])));
}
