import { isShortcut } from '../../lib/dom.js';
import { STEPS } from './stepper.js';

const ZOOM = 1.4;
const PAN = 0.12;

export const keys = [
  ['↑ ↓', 'The line before, or after. Among instructions, the instruction'],
  ['C', 'Show the source, or the instructions'],
  ...STEPS.map(({ key, does }) => [key, `Step ${does}; with Shift, backwards`]),
  ['Home End', 'The start, or the end, of the thread'],
  ['W S', 'Zoom in, or out'],
  ['A D', 'Pan left, or right'],
  ['F', 'Zoom to the call at the cursor'],
  ['0', 'Show the whole thread'],
  ['/', 'Find'],
  ['N', 'The next match; with Shift, the previous'],
];

/** @param {import('./view.js').Shared} shared @param {import('./view.js').Parts} parts */
export function bindKeys({ thread, position }, { chart, list, panes, stepper, search }) {
  /** @type {(backward: boolean) => (event: KeyboardEvent) => unknown} */
  const arrow = (backward) => (event) => panes.followsSource ? stepper.step('line', backward, event.repeat) : stepper.step('instruction', backward);
  /** @type {Record<string, (event: KeyboardEvent) => unknown>} */
  const actions = {
    arrowup: arrow(true),
    arrowdown: arrow(false),
    pageup: () => position.move(position.at - list.rows),
    pagedown: () => position.move(position.at + list.rows),
    home: () => position.jump(0),
    end: () => position.jump(position.total - 1),
    c: () => panes.toggle(),
    w: () => chart.zoom(1 / ZOOM),
    s: () => chart.zoom(ZOOM),
    a: () => position.pan(-position.span * PAN),
    d: () => position.pan(position.span * PAN),
    f: (event) => event.repeat || chart.zoomToCursor(),
    0: () => chart.showAll(),
    '/': () => search.focus(),
    n: (event) => (event.repeat && search.busy) || search.find(event.shiftKey),
  };
  for (const { by, key } of STEPS) actions[key.toLowerCase()] = (event) => stepper.step(by, event.shiftKey, event.repeat);

  document.addEventListener('keydown', (event) => {
    const action = isShortcut(event) && actions[event.key.toLowerCase()];
    // The source scrolls by the page as any text does.
    if (!action || (panes.followsSource && event.key.startsWith('Page'))) return;
    event.preventDefault();
    action(event);
  }, { signal: thread.signal });
}
