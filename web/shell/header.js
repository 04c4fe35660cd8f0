import { dialog } from '../lib/dialog.js';
import { fill, h } from '../lib/dom.js';
import { icon } from '../lib/icons.js';
import { current, href } from '../lib/route.js';
import { setToken, token, tokenEvents } from '../lib/token.js';

const THEME_KEY = 'tracedepot.theme';
const THEMES = /** @type {const} */ (['system', 'light', 'dark']);

/** Keeps `data-theme` on the root at light or dark, and tells canvases with `themechange` on the window. */
function themeButton() {
  const systemIsDark = matchMedia('(prefers-color-scheme: dark)');
  const button = h('button', { class: 'quiet' });
  let theme = THEMES.find((name) => name === localStorage.getItem(THEME_KEY)) ?? 'system';
  const apply = () => {
    const systemTheme = systemIsDark.matches ? 'dark' : 'light';
    document.documentElement.dataset.theme = theme === 'system' ? systemTheme : theme;
    button.title = button.ariaLabel = `Theme: ${theme}`;
    fill(button, icon(theme));
    dispatchEvent(new Event('themechange'));
  };
  button.addEventListener('click', () => {
    theme = THEMES[(THEMES.indexOf(theme) + 1) % THEMES.length];
    localStorage.setItem(THEME_KEY, theme);
    apply();
  });
  systemIsDark.addEventListener('change', apply);
  apply();
  return button;
}

function forgetButton() {
  const forget = () => {
    setToken(null);
    location.reload();
  };
  const button = h('button', { class: 'quiet forget', hidden: !token(), onclick: forget }, 'Forget token');
  tokenEvents.addEventListener('change', () => { button.hidden = !token(); });
  return button;
}

function pageLinks() {
  const links = Object.entries({ '/': 'Traces', '/failures': 'Failures', '/api': 'API' })
    .map(([path, label]) => h('a', { class: 'button quiet', href: href(path) }, label));
  const mark = () => links.forEach((link) => { link.ariaCurrent = link.hash === href(current().path) ? 'page' : null; });
  addEventListener('hashchange', mark);
  mark();
  return h('nav', { 'aria-label': 'Sections' }, links);
}

/** @param {string[][]} keys rows of two: the keys, with spaces between them, and their effect */
export function showKeys(keys) {
  return dialog({ title: 'Keys' }, h('dl', { class: 'pairs keys' }, keys.map(([names, effect]) => [
    h('dt', null, names.split(' ').map((name) => h('kbd', null, name))),
    h('dd', null, effect),
  ])));
}

/**
 * @param {HTMLElement} middle
 * @param {() => void} onHelp
 */
export function header(middle, onHelp) {
  return h('header', { class: 'header' },
    h('a', { class: 'brand', href: '#/', title: 'All traces' }, h('img', { src: 'ui/favicon.svg', alt: '' }), 'tracedepot'),
    middle,
    forgetButton(),
    pageLinks(),
    h('button', { class: 'quiet keys-button', title: 'Keys (?)', 'aria-label': 'Keys', onclick: onHelp }, '?'),
    themeButton());
}
