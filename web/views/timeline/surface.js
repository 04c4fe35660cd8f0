// A canvas that is as sharp as the screen, and is drawn at most once a frame.
import { h } from '../../lib/dom.js';

export class Surface {
  width = 0;
  height = 0;
  #pending = false;

  /**
   * @param {Record<string, string | number>} attributes
   * @param {{draw: (pen: CanvasRenderingContext2D) => void, resized: () => void}} owner
   * @param {AbortSignal} signal
   */
  constructor(attributes, owner, signal) {
    this.canvas = h('canvas', attributes);
    this.owner = owner;
    this.theme = this.#readTheme();
    const observer = new ResizeObserver(([{ contentRect }]) => {
      this.width = contentRect.width;
      this.height = contentRect.height;
      this.theme = this.#readTheme();
      owner.resized();
      this.#draw();
    });
    observer.observe(this.canvas);
    const themes = new MutationObserver(() => {
      this.theme = this.#readTheme();
      this.invalidate();
    });
    themes.observe(document.documentElement, { attributeFilter: ['data-theme'] });
    // The pixel ratio may change while the size stays.
    window.addEventListener('resize', () => this.invalidate(), { signal });
    signal.addEventListener('abort', () => [observer, themes].forEach((each) => each.disconnect()));
  }

  invalidate() {
    if (this.#pending) return;
    this.#pending = true;
    requestAnimationFrame(() => {
      this.#pending = false;
      this.#draw();
    });
  }

  #readTheme() {
    const style = getComputedStyle(this.canvas);
    const [text, muted, border, accent, bad, panel] = ['text', 'muted', 'border', 'accent', 'bad', 'panel'].map(
      (name) => style.getPropertyValue(`--${name}`),
    );
    const dark = document.documentElement.dataset.theme === 'dark';
    return { text, muted, border, accent, bad, panel, dark, font: `11px ${style.fontFamily}` };
  }

  #draw() {
    const pen = this.canvas.getContext('2d');
    if (!pen || !this.width || !this.height) return;
    const width = Math.round(this.width * devicePixelRatio);
    const height = Math.round(this.height * devicePixelRatio);
    if (this.canvas.width !== width || this.canvas.height !== height) Object.assign(this.canvas, { width, height });
    pen.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
    pen.clearRect(0, 0, this.width, this.height);
    pen.font = this.theme.font;
    pen.textBaseline = 'middle';
    this.owner.draw(pen);
  }
}
