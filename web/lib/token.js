// The API token, kept in this browser's storage so that links open in new tabs.
import { dialog } from './dialog.js';
import { h } from './dom.js';

const KEY = 'tracedepot.token';

/** @type {Promise<boolean> | null} */
let asking = null;

/** Sends `change` when the token is set or forgotten. */
export const tokenEvents = new EventTarget();

export function token() {
  return localStorage.getItem(KEY);
}

/** @param {string | null} secret */
export function setToken(secret) {
  if (secret) localStorage.setItem(KEY, secret);
  else localStorage.removeItem(KEY);
  tokenEvents.dispatchEvent(new Event('change'));
}

/** @param {string} reason */
async function ask(reason) {
  const input = h('input', {
    type: 'password', required: true, autocomplete: 'off', placeholder: 'td_…', 'aria-label': 'Token',
    pattern: '\\s*[!-~]+\\s*', title: 'One word, as `tracedepot token create` printed it',
  });
  const given = await dialog({ title: 'This server needs a token', action: 'Use token' },
    reason && h('p', { class: 'bad', role: 'alert' }, reason),
    input,
    h('p', { class: 'muted' }, 'It is kept in this browser until you forget it. To make one, on the server:'),
    h('pre', null, 'tracedepot token create --data DIR --name NAME --scope read,write'));
  if (given) setToken(input.value.trim());
  return given;
}

/**
 * Requests that are refused together share one dialog.
 * @param {string} reason why the last token was refused, or nothing
 * @returns {Promise<boolean>} whether there is a new token
 */
export function askForToken(reason) {
  asking ??= ask(reason).finally(() => { asking = null; });
  return asking;
}
