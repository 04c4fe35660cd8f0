// One operation of the contract.
import { url } from '../../lib/api.js';
import { copyable } from '../../lib/controls.js';
import { h } from '../../lib/dom.js';
import { queryString } from '../../lib/route.js';
import { token } from '../../lib/token.js';
import { example, inline, member, members, prose, resolve, typeOf } from './schema.js';

/** @typedef {import('./schema.js').Node} Node */

const METHODS = ['get', 'post', 'put', 'patch', 'delete'];

/**
 * Each with its `method`, its `path`, and its path's parameters among its own.
 * @param {Node} contract
 * @returns {Node[]}
 */
export function operationsOf(contract) {
  return Object.entries(contract.paths).flatMap(([path, item]) => METHODS.filter((method) => item[method]).map((method) => ({
    ...item[method],
    method: method.toUpperCase(),
    path,
    parameters: [...item.parameters ?? [], ...item[method].parameters ?? []].map((each) => resolve(contract, each)),
  })));
}

/** @param {string} word */
const quoted = (word) => `'${word.replaceAll("'", "'\\''")}'`;

/** Names that the shell, or its usual environment, has given a value already. */
const TAKEN = ['PATH', 'HOME', 'HOST', 'USER', 'UID', 'GID', 'PWD', 'LINES', 'COLUMNS', 'NAME'];

/** @param {string} parameter */
function variable(parameter) {
  const name = parameter.replace(/[A-Z]/g, '_$&').toUpperCase();
  return TAKEN.includes(name) ? `$MY_${name}` : `$${name}`;
}

/**
 * What the reader must supply is a shell variable. The token itself is never shown.
 * @param {Node} contract
 * @param {Node} operation
 */
function curlLine(contract, { method, path, parameters, requestBody, responses, security }) {
  // `x-in-example` marks one of several parameters, of which one is needed.
  const query = /** @type {Node[]} */ (parameters).filter((each) => each.in === 'query' && (each.required || each['x-in-example']))
    .map(({ name }) => `${method === 'GET' ? '-G --data-urlencode' : '--url-query'} "${name}=${variable(name)}"`);
  const target = url('/') + String(path).slice(1).replace(/{(\w+)}/g, (_, name) => variable(name));
  const body = requestBody && resolve(contract, requestBody).content;
  const json = body?.['application/json'] && resolve(contract, body['application/json'].schema).examples?.[0];
  const isFile = Object.keys(resolve(contract, responses[200] ?? {}).content ?? {}).some((type) => /octet-stream|x-tar/.test(type));
  return [
    'curl',
    method !== (body ? 'POST' : 'GET') && `-X ${method}`,
    token() && security?.length !== 0 && '-H "Authorization: Bearer $TRACEDEPOT_TOKEN"',
    body && (json ? `--json ${quoted(JSON.stringify(json))}` : '--data-binary "@$FILE"'),
    isFile && '-o "$FILE"',
    ...query,
    `"${target}"`,
  ].filter(Boolean).join(' ');
}

/**
 * @param {Node} contract
 * @param {Node} content by media type
 */
function bodies(contract, content = {}) {
  return Object.entries(content).map(([type, { schema = null, example: own }]) => h('div', { class: 'body' },
    h('span', { class: 'muted mono' }, type), schema && h('span', { class: 'type mono' }, typeOf(schema)),
    schema && members(schema),
    example(own ?? (schema ? resolve(contract, schema).examples?.[0] : undefined))));
}

/**
 * @param {Node} contract
 * @param {Node} responses by status
 */
function replies(contract, responses) {
  return h('dl', { class: 'replies' }, Object.entries(responses).map(([status, reply]) => {
    const { description, content, headers = {} } = resolve(contract, reply);
    const isSuccess = status.startsWith('2');
    return [
      h('dt', { class: `mono ${isSuccess ? 'good' : 'muted'}` }, status === 'default' ? 'else' : status),
      h('dd', { class: isSuccess ? null : 'muted' }, inline(description), isSuccess && [
        Object.entries(headers).map(([name, header]) => h('div', null, h('code', null, name), ': ', inline(header.description))),
        bodies(contract, content),
      ]),
    ];
  }));
}

/**
 * An array in a query is the parameter, repeated.
 * @param {Node} parameter
 */
function parameterItem({ name, schema, description, required, example: given = schema.examples?.[0], in: place }) {
  const note = place === 'query' ? required && 'required' : place;
  if (schema.type !== 'array') return member(name, schema, { description, note, example: given });
  return member(name, schema.items, {
    description,
    note: [note, schema.maxItems ? `up to ${schema.maxItems} times` : 'may be repeated'].filter(Boolean).join(', '),
    example: given && queryString({ [name]: given }).slice(1),
  });
}

/**
 * @param {Node} contract
 * @param {Node} operation
 */
export function operationBody(contract, operation) {
  /** @type {Node[]} */
  const parameters = operation.parameters;
  const request = operation.requestBody && resolve(contract, operation.requestBody);
  return [
    prose(operation.description),
    copyable(curlLine(contract, operation)),
    parameters.length > 0 && [h('h4', null, 'Parameters'), h('ul', { class: 'members' }, parameters.map(parameterItem))],
    request && [h('h4', null, 'Body'), ...prose(request.description), ...bodies(contract, request.content)],
    h('h4', null, 'Replies'),
    replies(contract, operation.responses),
  ].flat();
}
