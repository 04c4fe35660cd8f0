// The API reference, made from the contract that the daemon serves. `at` names an operation or a schema.
import { get } from '../../lib/api.js';
import { downloadButton, filterBox } from '../../lib/controls.js';
import { fill, h } from '../../lib/dom.js';
import { href, replaceQuery } from '../../lib/route.js';
import { empty, loading } from '../../lib/states.js';
import { operationBody, operationsOf } from './operation.js';
import { example, inline, members, prose, typeOf } from './schema.js';

/**
 * @typedef {import('./schema.js').Node} Node
 * @typedef {{ id: string, words: string, link: HTMLElement, article: HTMLElement }} Entry
 */

export const keys = [['/', 'Filter the reference']];

/** @param {string} method */
const methodBadge = (method) => h('span', { class: `method-name ${{ GET: 'good', DELETE: 'bad' }[method] ?? 'warn'}` }, method);

/**
 * @param {Node} contract
 * @param {Node} operation
 * @returns {Entry}
 */
function operationEntry(contract, operation) {
  const { operationId: id, method, path, summary, description, parameters } = operation;
  const target = href('/api', { at: id });
  return {
    id,
    words: [id, method, path, summary, description, ...parameters.map((/** @type {Node} */ each) => each.name)].join(' '),
    link: h('a', { href: target, title: summary }, methodBadge(method), path.replace('/v1/traces/{id}/', '…/').replace('/v1/collections/{id}/', '…/')),
    article: h('article', { class: 'operation', 'aria-label': `${method} ${path}`, tabindex: -1 },
      h('h3', null, h('a', { href: target }, methodBadge(method), path)),
      h('p', { class: 'summary' }, inline(summary)),
      operationBody(contract, operation)),
  };
}

/**
 * @param {[string, Node]} named
 * @returns {Entry}
 */
function schemaEntry([id, schema]) {
  const target = href('/api', { at: id });
  return {
    id,
    words: [id, ...Object.keys(schema.properties ?? {})].join(' '),
    link: h('a', { href: target }, id),
    article: h('article', { 'aria-label': id, tabindex: -1 },
      h('h3', null, h('a', { href: target }, id), h('span', { class: 'type mono' }, typeOf(schema))),
      prose(schema.description), members(schema), example(schema.examples?.[0])),
  };
}

/**
 * @param {string} title
 * @param {string | undefined} description
 * @param {Entry[]} entries
 */
function group(title, description, entries) {
  return {
    entries,
    links: h('div', null, h('h2', null, title), entries.map(({ link }) => link)),
    section: h('section', null, h('h2', null, title), prose(description), entries.map(({ article }) => article)),
  };
}

/** @param {Node} contract */
function groupsOf(contract) {
  const operations = operationsOf(contract);
  return [
    .../** @type {Node[]} */ (contract.tags).map(({ name, description }) => group(name, description,
      operations.filter(({ tags }) => tags[0] === name).map((operation) => operationEntry(contract, operation)))),
    group('Schemas', undefined, Object.entries(contract.components.schemas).map(schemaEntry)),
  ];
}

/** @param {import('../../app.js').Context} context */
export async function show({ root, query, signal }) {
  fill(root, loading());
  /** @type {Node} */
  const contract = await get('/openapi.json', null, signal);
  const { info, components } = contract;
  const groups = groupsOf(contract);
  const introduction = h('section', null,
    h('h2', null, `${info.title} API `, h('span', { class: 'badge' }, info.version)),
    prose(info.description),
    h('p', null, h('strong', null, 'Bearer tokens. '), inline(components.securitySchemes.token.description)),
    h('p', null, 'This page is made from ', downloadButton('openapi.yaml', 'Download the contract', () => ['/openapi.yaml'])));
  const nothing = empty('Nothing matches');

  function narrow() {
    const wanted = filter.value.toLowerCase().split(' ').filter(Boolean);
    for (const { entries, links, section } of groups) {
      for (const { words, link, article } of entries) {
        link.hidden = article.hidden = !wanted.every((word) => words.toLowerCase().includes(word));
      }
      links.hidden = section.hidden = entries.every(({ link }) => link.hidden);
    }
    introduction.hidden = wanted.length > 0;
    nothing.hidden = groups.some(({ section }) => !section.hidden);
  }

  /** @param {string | null} id */
  function reveal(id) {
    for (const { id: own, link, article } of groups.flatMap(({ entries }) => entries)) {
      link.ariaCurrent = own === id ? 'true' : null;
      if (own !== id) continue;
      link.scrollIntoView({ block: 'nearest' });
      article.scrollIntoView();
      article.focus({ preventScroll: true });
    }
  }

  const filter = filterBox('Filter by path, word or member', query.get('q'), signal, () => {
    replaceQuery({ q: filter.value, at: null });
    narrow();
  });
  const index = h('nav', { class: 'scroll', 'aria-label': 'Operations and schemas' }, groups.map(({ links }) => links));
  // The index keeps its place and its filter, which following the link would lose.
  index.addEventListener('click', (event) => {
    const entry = groups.flatMap(({ entries }) => entries).find(({ link }) => event.composedPath().includes(link));
    if (!entry || event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    replaceQuery({ at: entry.id });
    reveal(entry.id);
  });
  fill(root, h('div', { class: 'split reference' },
    h('div', { class: 'index' }, filter, index),
    h('div', { class: 'scroll' }, h('div', { class: 'pages' }, introduction, groups.map(({ section }) => section), nothing))));
  narrow();
  reveal(query.get('at'));
}
