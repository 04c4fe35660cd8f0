// What a view shows in place of its content.
import { h } from './dom.js';
import { sentence } from './format.js';

export function loading(text = 'Loading…') {
  return h('div', { class: 'state loading', role: 'status' }, h('span', { class: 'spinner' }), text);
}

/**
 * @param {string} title
 * @param {import('./dom.js').Child[]} children
 */
export function empty(title, ...children) {
  return h('div', { class: 'state empty' }, h('h2', null, title), ...children);
}

/** @param {unknown} error */
export function explain(error) {
  return sentence(error instanceof Error ? error.message : String(error));
}

/**
 * @param {unknown} error
 * @param {() => unknown} [retry]
 */
export function failure(error, retry) {
  return h('div', { class: 'state failure', role: 'alert' },
    h('h2', null, 'This could not be loaded'),
    h('p', null, explain(error)),
    retry && h('button', { onclick: () => retry() }, 'Try again'));
}
