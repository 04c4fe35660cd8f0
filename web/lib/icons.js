const SVG = 'http://www.w3.org/2000/svg';

// Strokes on a 16 by 16 grid.
const PATHS = {
  binaries: 'M8 1.5l5.5 3v7l-5.5 3-5.5-3v-7zM2.5 4.5l5.5 3 5.5-3M8 7.5v7',
  close: 'M4 4l8 8M12 4l-8 8',
  dark: 'M13.5 9.5A6 6 0 0 1 6.5 2.5a5.75 5.75 0 1 0 7 7z',
  delete: 'M2.5 4.5h11M6 4.5v-2h4v2M4 4.5l.5 9h7l.5-9M6.7 7v4M9.3 7v4',
  download: 'M8 2v8M5 7l3 3 3-3M2.5 11v2.5h11V11',
  edit: 'M2.5 13.5l.7-3.2 8-8 2.5 2.5-8 8zM9.5 4l2.5 2.5',
  light: 'M8 5.5a2.5 2.5 0 1 0 0 5 2.5 2.5 0 0 0 0-5M8 1.5V3M8 13v1.5M1.5 8H3M13 8h1.5M3.4 3.4l1 1M11.6 11.6l1 1M3.4 12.6l1-1M11.6 4.4l1-1',
  pin: 'M5 2h6M6 2v4.5L4 10h8l-2-3.5V2zM8 10v4.5',
  system: 'M2 3h12v8H2zM5.5 14h5M8 11v3',
  upload: 'M8 10V2M5 5l3-3 3 3M2.5 11v2.5h11V11',
  warning: 'M8 2l6.5 11.5h-13zM8 6.5v3M8 11.5v.1',
};

/** @typedef {keyof typeof PATHS} IconName */

/** @param {IconName} name */
export function icon(name) {
  const svg = document.createElementNS(SVG, 'svg');
  svg.setAttribute('class', 'icon');
  svg.setAttribute('viewBox', '0 0 16 16');
  svg.setAttribute('aria-hidden', 'true');
  svg.appendChild(document.createElementNS(SVG, 'path')).setAttribute('d', PATHS[name]);
  return svg;
}
