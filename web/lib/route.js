// The part of the URL after `#` holds a view's whole state.

/** @typedef {string | number | bigint | boolean | null | undefined} Value */
/** @typedef {URLSearchParams | Record<string, Value | Value[]>} Query */

/**
 * `?a=1&b=2`, or nothing. Null and empty values are left out, and an array repeats its name.
 * @param {Query | null} [query]
 */
export function queryString(query) {
  const parameters = new URLSearchParams();
  for (const [name, values] of query instanceof URLSearchParams ? query : Object.entries(query ?? {})) {
    for (const value of [values].flat()) {
      if (value != null && value !== '') parameters.append(name, String(value));
    }
  }
  const text = String(parameters).replaceAll('%3A', ':').replaceAll('%2C', ',');
  return text && `?${text}`;
}

export function current() {
  const [path, ...rest] = location.hash.slice(1).split('?');
  return { path: path || '/', query: new URLSearchParams(rest.join('?')) };
}

/**
 * @param {string} path
 * @param {Query} [query]
 */
export function href(path, query) {
  return `#${path}${queryString(query)}`;
}

/**
 * @param {string} path
 * @param {Query} [query]
 */
export function go(path, query) {
  location.hash = href(path, query);
}

/**
 * Changes some parameters, without showing the view again or adding to the history. Null removes one.
 * @param {Record<string, Value | Value[]>} changes
 */
export function replaceQuery(changes) {
  const { path, query } = current();
  const kept = Object.fromEntries([...query.keys()].map((name) => [name, query.getAll(name)]));
  history.replaceState(null, '', href(path, { ...kept, ...changes }));
}
