// The API reference.
import assert from 'node:assert/strict';
import { readFile } from 'node:fs/promises';
import { test } from 'node:test';
import { BINARY, run, startDaemon } from './harness.js';

const daemon = await startDaemon();

test('the reference lists every route, and every link in it has a target', async (t) => {
  const page = await daemon.open(t, '#/api');
  await page.locator('.operation').first().waitFor();
  const routes = (await run(BINARY, ['routes'])).stdout.trim().split('\n').map((line) => JSON.parse(line));
  const listed = await page.locator('.operation').evaluateAll((all) => all.map((each) => each.ariaLabel));
  assert.deepEqual(listed.sort(), routes.map(({ method, path }) => `${method} ${path}`).sort());

  const links = (selector) => page.locator(selector).evaluateAll((all) => all.map((each) => each.hash));
  const targets = await links('article h3 > a');
  assert.equal(new Set(targets).size, targets.length);
  assert.deepEqual((await links('article a')).filter((link) => !targets.includes(link)), []);
  assert.doesNotMatch(await page.locator('.pages').textContent(), /undefined|\[object/);
});

test('a deep link opens at its operation, whose curl line can be copied and run', async (t) => {
  const page = await daemon.open(t, '#/api?at=findMissingModules', { permissions: ['clipboard-read', 'clipboard-write'] });
  await page.locator('article:focus').getByRole('button', { name: 'Copy' }).click();
  await page.getByText('Copied').waitFor();
  const { stdout } = await run('sh', ['-c', await page.evaluate(() => navigator.clipboard.readText())]);
  assert.equal(JSON.parse(stdout).buildIds.length, 1);
});

test('the filter finds an operation by its parameter', async (t) => {
  const page = await daemon.open(t, '#/api');
  await page.getByRole('searchbox').fill('againstStart');
  await page.reload();
  await page.getByRole('article', { name: 'GET /v1/traces/{id}/diff' }).waitFor();
  assert.equal(await page.getByRole('article').count(), 1);
  await page.getByRole('searchbox').fill('no such thing anywhere');
  await page.getByText('Nothing matches').waitFor();
});

test('the curl lines that read run as they stand, and a repeated parameter is shown as it is sent', async (t) => {
  const { passing, failing } = await daemon.recordExample();
  const page = await daemon.open(t, '#/api');
  await page.locator('.operation').first().waitFor();
  const lines = await page.locator('.operation[aria-label^="GET"] .command code').allTextContents();
  assert.doesNotMatch(lines.join(), /\$PATH\b/);
  const values = { ID: failing.id, AGAINST: passing.id, TID: 'main', FUNCTION: 'main', MY_PATH: 'app.js', LAYER: 'tasks', BUILD_ID: 'ab'.repeat(20), FILE: 'calendar_test.c',
    ADDRESS: '0x1000', SIZE: '1' };
  const zeroes = Object.fromEntries([...lines.join().matchAll(/\$(\w+)/g)].map(([, name]) => [name, '0']));
  const env = { ...zeroes, ...values, PATH: process.env.PATH };
  const statuses = {};
  for (const line of lines.filter((each) => !/collections|\/host/.test(each))) {
    const command = line.replace(/ -o "\$FILE"/, '').replace('curl', 'curl -s -o /dev/null -w %{http_code}');
    statuses[line] = (await run('sh', ['-c', command], { env })).stdout;
  }
  // Some are for other kinds of trace.
  assert.deepEqual(Object.entries(statuses).filter(([, status]) => !['200', '404', '409'].includes(status)), []);
  assert.deepEqual(lines.filter((line) => /\/search|\/ui\//.test(line)).map((line) => statuses[line]), ['200', '200']);

  const tag = page.locator('[aria-label="POST /v1/traces"] li', { hasText: 'may be repeated' });
  assert.match(await tag.innerText(), /^tag\s*string[^]*such as tag=branch:main&tag=job:1842$/);
});

test('the contract can be saved when signed in', async (t) => {
  const { stdout: secret } = await run(BINARY, ['token', 'create', '--data', daemon.data, '--name', 'me', '--scope', 'read']);
  while ((await fetch(`${daemon.url}/openapi.yaml`)).ok) await new Promise((resolve) => setTimeout(resolve, 100));
  const page = await daemon.open(t, '#/api', { refusals: [401] });
  await page.getByLabel('Token', { exact: true }).fill(secret);
  await page.keyboard.press('Enter');
  const [download] = await Promise.all([page.waitForEvent('download'), page.getByRole('button', { name: 'openapi.yaml' }).click()]);
  assert.match(await readFile(await download.path(), 'utf8'), /^openapi: /m);
});
