import { h } from './dom.js';

/**
 * Shows a modal dialog. Without an `action` it can only be closed.
 * @param {{ title: string, action?: string, danger?: boolean }} options
 * @param {import('./dom.js').Child[]} children
 * @returns {Promise<boolean>} whether the action was chosen
 */
export function dialog({ title, action, danger }, ...children) {
  /** @type {HTMLDialogElement} */
  const element = h('dialog', { 'aria-label': title },
    h('form', { method: 'dialog' },
      h('h2', null, title),
      ...children,
      h('footer', null,
        h('button', { type: 'button', onclick: () => element.close() }, action ? 'Cancel' : 'Close'),
        action && h('button', { class: danger ? 'danger' : 'primary', value: 'yes' }, action))));
  document.body.append(element);
  element.showModal();
  return new Promise((resolve) => {
    element.addEventListener('close', () => {
      element.remove();
      resolve(element.returnValue === 'yes');
    });
  });
}
