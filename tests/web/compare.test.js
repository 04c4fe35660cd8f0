// Compare and Layers, on the example's two runs.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { startDaemon } from './harness.js';

const daemon = await startDaemon();
const { passing, failing } = await daemon.recordExample();
const compared = `#/traces/${failing.id}/compare?against=${passing.id}`;
const { divergences } = await daemon.api(`/v1/traces/${failing.id}/diff?against=${passing.id}`);

const parameter = (page, name) => new URLSearchParams(page.url().split('?')[1]).get(name);

test('Compare opens on the baseline, finds the bug, and opens both runs there', async (t) => {
  const page = await daemon.open(t, `#/traces/${failing.id}/compare`);
  await page.getByRole('heading', { name: 'calendar_test.c:23 in is_leap_year' }).waitFor();
  assert.deepEqual(await page.getByRole('region', { name: 'only in this run' }).getByRole('link').allTextContents(), ['calendar_test.c:24']);

  const [{ index, againstIndex }] = divergences;
  for (const [name, trace, at, line] of [['This run', failing, index, 24], ['The other run', passing, againstIndex, 25]]) {
    const side = page.getByRole('region', { name, exact: true });
    assert.equal(await side.locator('[data-mark=taken]').getAttribute('data-line'), String(line));
    await side.getByRole('link', { name: 'Open in timeline' }).click();
    await page.locator('.view:not(:has(.compare)) .frame', { hasText: 'is_leap_year' }).waitFor();
    assert.ok(page.url().includes(`/traces/${trace.id}?`));
    assert.equal(parameter(page, 'at'), String(at));
    await page.goBack();
  }

  await page.getByRole('region', { name: 'only in this run' }).getByRole('link').click();
  await page.waitForURL(new RegExp(`at=${index + 1}\\b`));
});

test('each run shows that it is loading, until it shows where it went', async (t) => {
  const page = await daemon.open(t);
  let release;
  const released = new Promise((resolve) => { release = resolve; });
  await page.route(/\/step\?/, (route) => released.then(() => route.continue()));
  await page.goto(`${daemon.url}/${compared}`);
  const sides = ['This run', 'The other run'].map((name) => page.getByRole('region', { name, exact: true }));
  for (const side of sides) await side.getByRole('status').waitFor();
  release();
  for (const side of sides) await side.locator('li a').first().waitFor();
  assert.equal(await page.locator('.run .loading').count(), 0);
});

test('arrows choose a divergence, which a reload keeps, and the runs can be swapped', async (t) => {
  const page = await daemon.open(t, compared);
  await page.locator('.divergences button').first().press('ArrowDown');
  await page.reload();
  await page.getByRole('heading', { name: `calendar_test.c:${divergences[1].line} in` }).waitFor();
  await page.getByText('stopped where this run ended').waitFor();
  await page.getByRole('link', { name: 'Swap' }).click();
  await page.getByText('stopped where the other run ended').waitFor();
});

test('Compare says so if the runs agree, and can recover from a bad thread or trace', async (t) => {
  const page = await daemon.open(t, `#/traces/${failing.id}/compare?against=${failing.id}&tid=1`, { refusals: [404] });
  await page.getByRole('alert').waitFor();
  await page.getByLabel('Thread', { exact: true }).selectOption('');
  await page.getByRole('button', { name: 'Compare' }).click();
  await page.getByText('The runs took the same branches').waitFor();
  await page.goto(`${daemon.url}/#/traces/${failing.id}/compare?against=gone`);
  await page.getByRole('alert').waitFor();
  await page.getByRole('link', { name: 'Choose another trace' }).click();
  await page.getByRole('region', { name: 'Baselines' }).getByRole('link', { name: passing.name }).waitFor();
});

test('the layers of a PT trace lead up, down and into the timeline, or say why not', async (t) => {
  const page = await daemon.open(t, `#/traces/${failing.id}/layers/cpus`);
  const { layers } = await daemon.api(`/v1/traces/${failing.id}/layers`);
  await page.getByText(layers[0].reason).waitFor();
  await page.getByRole('link', { name: 'tasks' }).click();
  const details = page.getByRole('region', { name: 'Details' });
  await details.locator('.carried a').click();
  await details.getByRole('heading', { name: `process ${failing.mainTid}` }).waitFor();
  await details.getByRole('link', { name: `task ${failing.mainTid}` }).click();
  await details.getByRole('heading', { name: `task ${failing.mainTid}` }).waitFor();
  await details.getByRole('link', { name: '0', exact: true }).click();
  await page.locator('.frame').first().waitFor();
  assert.equal(parameter(page, 'at'), '0');
});
