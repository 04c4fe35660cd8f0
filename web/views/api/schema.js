// OpenAPI's schemas and prose, as elements.
import { h } from '../../lib/dom.js';
import { href } from '../../lib/route.js';

/** @typedef {Record<string, any>} Node Any object of the OpenAPI document. */

/**
 * Follows a `$ref`. What is written beside it wins.
 * @param {Node} contract
 * @param {Node} node
 * @returns {Node}
 */
export function resolve(contract, node) {
  if (!node.$ref) return node;
  const { $ref, ...own } = node;
  const target = String($ref).split('/').slice(1).reduce((parent, name) => parent[name], contract);
  return { ...resolve(contract, target), ...own };
}

/**
 * Text with `code` in it.
 * @param {string} [text]
 */
export function inline(text = '') {
  return text.split('`').map((part, at) => at % 2 ? h('code', null, part) : part);
}

/**
 * The Markdown that the contract uses: paragraphs, lists and code.
 * @param {string} [text]
 */
export function prose(text) {
  return (text?.trim().split('\n\n') ?? []).map((block) => block.startsWith('- ')
    ? h('ul', null, block.slice(2).split('\n- ').map((item) => h('li', null, inline(item))))
    : h('p', null, inline(block)));
}

/**
 * In a few words, with links to named schemas.
 * @param {Node} schema
 * @returns {(string | HTMLElement)[]}
 */
export function typeOf(schema) {
  if (schema.$ref) {
    const name = schema.$ref.split('/').at(-1);
    return [h('a', { href: href('/api', { at: name }) }, name)];
  }
  if ('const' in schema) return [JSON.stringify(schema.const)];
  /** @type {(string | HTMLElement)[][]} */
  const choices = (schema.oneOf ?? schema.anyOf)?.map(typeOf)
    ?? schema.enum?.map((/** @type {unknown} */ value) => [String(value)])
    ?? [schema.type ?? 'any'].flat().map((type) => {
      if (type === 'array' && schema.items) return ['array of ', ...typeOf(schema.items)];
      return type === 'object' && schema.additionalProperties instanceof Object ? ['map of ', ...typeOf(schema.additionalProperties)] : [type];
    });
  return choices.flatMap((choice, at) => at ? [' | ', ...choice] : choice);
}

const LIMITS = {
  default: 'default', minimum: 'at least', maximum: 'at most', maxLength: 'longest', minItems: 'fewest items', maxItems: 'most items', pattern: 'matches',
};

/**
 * A parameter, a header or a member of an object.
 * @param {string} name
 * @param {Node} schema
 * @param {{ description?: string, note?: string | false, example?: unknown }} more
 * @param {HTMLElement | null} [inner]
 */
export function member(name, schema, { description = schema.description, note, example = schema.examples?.[0] }, inner) {
  const limits = Object.entries(LIMITS).filter(([key]) => key in schema).map(([key, words]) => [words, schema[key]]);
  if (example !== undefined) limits.push(['such as', typeof example === 'string' ? example : JSON.stringify(example)]);
  return h('li', null,
    h('div', null, h('code', { class: 'member' }, name), h('span', { class: 'type mono' }, typeOf(schema)),
      note && h('span', { class: 'badge' }, note)),
    h('div', null, inline(description), h('div', { class: 'muted' },
      limits.map(([words, value]) => h('span', { class: 'limit' }, `${words} `, h('code', null, String(value)))))),
    inner);
}

/**
 * An object's members, and those of objects within it that have no name.
 * @param {Node} schema
 * @returns {HTMLElement | null}
 */
export function members(schema) {
  const { properties, required = [] } = schema.items ?? schema;
  if (!properties) return null;
  return h('ul', { class: 'members' }, Object.entries(properties).map(([name, each]) =>
    member(name, each, { note: !required.includes(name) && 'optional' }, members(each))));
}

/** @param {unknown} value */
export function example(value) {
  return value !== undefined && h('details', null, h('summary', null, 'Example'),
    h('pre', { class: 'panel' }, typeof value === 'string' ? value : JSON.stringify(value, null, 2)));
}
