// How the page's URLs name an instance.
import { href } from '../../lib/route.js';

// The top instance's name is empty, and would drop out of a URL. No other can have this one.
const TOP = '.';

/** @param {import('../../lib/route.js').Value} name */
export const urlName = (name) => name || TOP;

/**
 * @param {string} path of the view
 * @param {Record<string, import('../../lib/route.js').Value>} query
 */
export const eventsLink = (path, query) => href(path, { ...query, instance: urlName(query.instance) });

/**
 * A link that has no parameters leads to the instance that reaches the panic, or else to the first with events.
 * @param {import('../kernel/view.js').Kernel} kernel
 * @param {URLSearchParams} query
 */
export function chosenInstance({ instances, panicInstance }, query) {
  const wanted = query.get('instance') || (query.size ? instances[0].name : panicInstance);
  if (wanted === null) return instances.find(({ events }) => events) ?? instances[0];
  return instances.find(({ name }) => urlName(name) === urlName(wanted));
}
