// The dialog that changes a trace's name and tags.
import { patch } from './api.js';
import { dialog } from './dialog.js';
import { fill, h } from './dom.js';
import { explain } from './states.js';

/** @typedef {import('./api.js').Trace} Trace */

/**
 * A merge patch of only what was edited, so that it undoes nobody else's change.
 * @param {Trace['tags']} tags
 * @param {string} text
 */
function tagChanges(tags, text) {
  const old = new Map(Object.entries(tags).map((tag) => [tag.join(':'), tag]));
  /** @type {Map<string, string>} */
  const wanted = new Map();
  for (const line of text.split('\n').filter((each) => each.trim())) {
    const [key, value] = old.get(line) ?? line.match(/^([^:]*):(.*)/s)?.slice(1).map((part) => part.trim()) ?? [];
    if (!key) throw new Error(`Write “${line.trim()}” as KEY:VALUE, such as branch:main.`);
    if (wanted.has(key)) throw new Error(`The key “${key}” is there twice, and can have only one value.`);
    wanted.set(key, value);
  }
  return Object.fromEntries([
    ...Object.keys(tags).filter((key) => !wanted.has(key)).map((key) => [key, null]),
    ...[...wanted].filter(([key, value]) => tags[key] !== value),
  ]);
}

/**
 * Updates `trace` too. After a refusal, the dialog comes back with what was typed.
 * @param {Trace} trace
 * @returns {Promise<boolean>} whether anything was saved
 */
export async function editLabels(trace) {
  const name = h('input', { value: trace.name, required: true, spellcheck: 'false' });
  const tags = h('textarea', { rows: 6, spellcheck: 'false', autocapitalize: 'off', placeholder: 'branch:main' },
    Object.entries(trace.tags).map((tag) => `${tag.join(':')}\n`));
  const refusal = h('p', { class: 'bad', role: 'alert', hidden: true });
  while (await dialog({ title: 'Name and tags', action: 'Save' }, refusal,
    h('label', { class: 'field' }, 'Name', name),
    h('label', { class: 'field' }, 'Tags, one KEY:VALUE on each line', tags))) {
    try {
      const changes = { name: name.value === trace.name ? undefined : name.value.trim(), tags: tagChanges(trace.tags, tags.value) };
      Object.assign(trace, await patch(`/v1/traces/${trace.id}`, changes));
      return true;
    } catch (error) {
      fill(refusal, explain(error));
      refusal.hidden = false;
    }
  }
  return false;
}
