// The API reference.
import assert from 'node:assert/strict';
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
