// A function has the same colour in every trace: its module picks the hue, and its name shifts it.

/** @param {string} text */
function hash(text) {
  let value = 2166136261;
  for (let i = 0; i < text.length; i++) value = Math.imul(value ^ text.charCodeAt(i), 16777619);
  return (value ^ (value >>> 15)) >>> 0;
}

export class Palette {
  /** @type {Map<string, number>} */
  #hues = new Map();

  /** A run without own code has nothing muted. @param {{ name: string, own: boolean }[]} modules */
  constructor(modules) {
    const own = modules.filter((module) => module.own);
    this.hasOwn = own.length > 0;
    this.own = new Set((this.hasOwn ? own : modules).map(({ name }) => name));
  }

  /** @param {string | null} module */
  isSystem(module) {
    return !this.own.has(module ?? '');
  }

  /**
   * @param {string | null} module @param {string | null} name @param {boolean} dark
   * @param {boolean} [own] the verdict on the function, if it is known
   */
  colour(module, name, dark, own = true) {
    const hue = this.#hue(module ?? '', name ?? '');
    if (this.isSystem(module) || (this.hasOwn && !own)) return `oklch(${dark ? '0.38 0.03' : '0.87 0.028'} ${hue})`;
    return `oklch(${dark ? '0.47 0.1' : '0.82 0.105'} ${hue})`;
  }

  /** @param {string} module @param {string} name */
  #hue(module, name) {
    const key = `${module}/${name}`;
    const hue = this.#hues.get(key) ?? ((hash(module) % 360) + (hash(name) % 110)) % 360;
    this.#hues.set(key, hue);
    return hue;
  }
}
