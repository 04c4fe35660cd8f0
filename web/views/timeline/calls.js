// A thread's calls, fetched in tiles as a map's are. A tile holds the calls of at least `min`
// instructions in a stretch of TILE_WIDTH times that, so it is about a screen wide at its zoom.
// Of shorter calls it knows only how deep they go.

/**
 * @typedef {object} Call
 * @property {string | null} function
 * @property {string} module
 * @property {string} moduleAddress
 * @property {boolean} own
 * @property {number} depth
 * @property {number} start
 * @property {number} instructions
 * @property {boolean} entered
 * @property {string | null} durationNs
 *
 * @typedef {object} Tile
 * @property {number} min
 * @property {number} start
 * @property {number} end
 * @property {Call[][]} rows By depth, then by start.
 * @property {number[] | null} depths The deepest stack in each `min` instructions, which is fetched last.
 * @property {number} size
 * @property {string | null} cursor
 * @property {boolean} done
 */

const TILE_WIDTH = 1024;
// From this length up, the server has calls in its index and need not decode.
const INDEXED = 32768;
const COARSEST_STAND_IN = 4;
const PAGE_CALLS = 20_000;
const MAX_TILE_CALLS = 300_000;
const MAX_CACHED_CALLS = 600_000;
const MAX_CACHED_TILES = 96;

/** The place in `row` of the first call that ends after `index`. @type {(row: Call[], index: number) => number} */
function firstAfter(row, index) {
  let low = 0;
  let high = row.length;
  while (low < high) {
    const middle = (low + high) >> 1;
    if (row[middle].start + row[middle].instructions > index) high = middle;
    else low = middle + 1;
  }
  return low;
}

/** @type {(tile: Tile, depth: number, index: number) => boolean} */
function hasCall(tile, depth, index) {
  const row = tile.rows[depth] ?? [];
  return row[firstAfter(row, index)]?.start <= index;
}

export class Calls {
  /** @type {Map<string, Tile>} The least recently wanted comes first. */
  #tiles = new Map();
  /** @type {Tile[]} In the order of fetching. */
  #wanted = [];
  /** @type {Tile[]} */
  #shown = [];
  /** @type {{tile: Tile, stale: AbortController} | null} */
  #request = null;

  /**
   * @param {import('./thread.js').Thread} thread
   * @param {() => void} changed
   * @param {(error: unknown) => void} failed
   */
  constructor(thread, changed, failed) {
    this.thread = thread;
    this.changed = changed;
    this.failed = failed;
  }

  get loading() {
    return this.#request !== null;
  }

  /** Whether the range has more calls than are kept. */
  get cut() {
    return this.#wanted.some((tile) => tile.done && tile.cursor !== null);
  }

  get depth() {
    return Math.max(0, ...this.#shown.map((tile) => Math.max(tile.rows.length, ...tile.depths ?? [])));
  }

  /** Fetches what a range needs at a width. @param {number} from @param {number} to @param {number} pixels */
  want(from, to, pixels) {
    const min = 2 ** Math.floor(Math.log2(Math.max(1, (to - from) / Math.max(1, pixels))));
    const quickFirst = min < INDEXED && to - from > INDEXED;
    this.#wanted = (quickFirst ? [INDEXED, min] : [min]).flatMap((each) => this.#cover(from, to, each));
    if (this.#request && !this.#wanted.includes(this.#request.tile)) this.#request.stale.abort();
    this.#evict();
    this.#fetch();
  }

  /** Chooses what to draw a range from: until its own tiles are in, any. @param {number} from @param {number} to */
  select(from, to) {
    const wanted = this.#wanted;
    const ready = wanted.every((tile) => tile.done) && wanted[0]?.start <= from && to <= wanted[wanted.length - 1].end;
    this.#shown = (ready ? wanted : [...this.#tiles.values()]).filter((tile) => tile.start < to && tile.end > from);
  }

  /** The calls at a depth that overlap a range. @param {number} depth @param {number} from @param {number} to */
  row(depth, from, to) {
    /** @type {Map<number, Call>} */
    const found = new Map();
    for (const tile of this.#shown) {
      const row = tile.rows[depth] ?? [];
      for (let i = firstAfter(row, from); i < row.length && row[i].start < to; i++) found.set(row[i].start, row[i]);
    }
    return [...found.values()];
  }

  /** How many of the known calls are open at an index. @param {number} index */
  depthAt(index) {
    let low = 0;
    for (const tile of this.#shown) {
      let high = tile.rows.length;
      while (low < high) {
        const middle = (low + high) >> 1;
        if (hasCall(tile, middle, index)) low = middle + 1;
        else high = middle;
      }
    }
    return low;
  }

  /** How deep the stack goes in a range of about a pixel, by the finest tile that tells. @param {number} from @param {number} to */
  deepest(from, to) {
    const tiles = this.#shown.filter((tile) => tile.depths && tile.start <= from && from < tile.end);
    const [tile] = tiles.sort((a, b) => a.min - b.min);
    // A tile of another zoom is too coarse to stand in for this one's.
    if (!tile?.depths || tile.min > COARSEST_STAND_IN * (to - from)) return 0;
    const [first, end] = [from, to].map((index) => Math.floor((index - tile.start) / tile.min));
    return Math.max(0, ...tile.depths.slice(first, Math.max(end, first + 1)));
  }

  /** @param {number} from @param {number} to @param {number} min */
  #cover(from, to, min) {
    const width = min * TILE_WIDTH;
    const tiles = [];
    for (let start = Math.floor(from / width) * width; start < Math.min(to, this.thread.total); start += width) {
      const key = `${min}:${start}`;
      const tile = this.#tiles.get(key) ?? { min, start, end: start + width, rows: [], depths: min > 1 ? null : [], size: 0, cursor: null, done: false };
      this.#tiles.delete(key);
      this.#tiles.set(key, tile);
      tiles.push(tile);
    }
    return tiles;
  }

  #evict() {
    let kept = 0;
    let calls = 0;
    for (const [key, tile] of [...this.#tiles].reverse()) {
      const fits = tile.size > 0 && kept < MAX_CACHED_TILES && calls + tile.size <= MAX_CACHED_CALLS;
      if (fits || this.#wanted.includes(tile)) {
        kept++;
        calls += tile.size;
      } else {
        this.#tiles.delete(key);
      }
    }
  }

  // One request at a time: a server goes on with a request that its client has dropped.
  async #fetch() {
    const tile = this.#wanted.find((each) => !each.done) ?? this.#wanted.find((each) => !each.depths);
    if (this.#request || !tile) return;
    const stale = new AbortController();
    this.#request = { tile, stale };
    let broken = false;
    try {
      if (!tile.done) await this.#extend(tile, stale.signal);
      else tile.depths = (await this.thread.ask('activity', { start: tile.start, slice: tile.min, limit: TILE_WIDTH }, stale.signal)).depths;
    } catch (error) {
      broken = !stale.signal.aborted;
      if (broken) this.failed(error);
    }
    this.#request = null;
    if (!broken) this.#fetch();
    this.changed();
  }

  /** @param {Tile} tile @param {AbortSignal} stale */
  async #extend(tile, stale) {
    const { start, end, min, cursor } = tile;
    const query = { start, count: end - start, minInstructions: min, times: 'estimated', limit: PAGE_CALLS, cursor };
    const page = await this.thread.ask('calls', query, stale);
    for (const call of page.calls) (tile.rows[call.depth] ??= []).push(call);
    tile.size += page.calls.length;
    tile.cursor = page.nextCursor;
    tile.done = tile.cursor === null || tile.size >= MAX_TILE_CALLS;
  }
}
