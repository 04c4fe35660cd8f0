import { get } from '../../lib/api.js';
import { fill, h } from '../../lib/dom.js';
import { href } from '../../lib/route.js';

/** @param {import('../../app.js').Context} context */
export async function show({ root, signal }) {
  /** @type {{ traces: import('../../lib/api.js').Trace[] }} */
  const { traces } = await get('/v1/traces', {}, signal);
  fill(root, h('ul', null, traces.map(({ id, name }) => h('li', null, h('a', { href: href(`/traces/${id}`) }, name)))));
}
