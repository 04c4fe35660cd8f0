import assert from 'node:assert/strict';
import { readFile } from 'node:fs/promises';
import { test } from 'node:test';
import { startDaemon } from './harness.js';
import { assertNoOverlap, recordShop } from './shop.js';

const daemon = await startDaemon();
const shop = await recordShop(daemon);
const { functions } = await daemon.api(`/v1/traces/${shop.id}/profile?limit=100000`);

const open = (t, query = '', trace = shop) => daemon.open(t, `#/traces/${trace.id}/profile${query}`);
const parameter = (page, name) => new URLSearchParams(page.url().split('?')[1]).get(name);
const topFrame = (page, text) => page.locator('.tl-stack li:first-child', { hasText: text }).waitFor();

async function column(page, selector) {
  await page.locator('.profile tbody tr').first().waitFor();
  return page.locator(`.profile tbody ${selector}`).allTextContents();
}

async function saved(page, button) {
  const [download] = await Promise.all([page.waitForEvent('download'), button.click()]);
  return { name: download.suggestedFilename(), text: await readFile(await download.path(), 'utf8') };
}

test('sorts both ways, pages, filters, and keeps all that in its URL', async (t) => {
  const page = await open(t);
  const calls = functions.map((each) => each.calls).sort((a, b) => b - a).map((each) => each.toLocaleString('en-US'));
  assert.equal((await column(page, 'a'))[0], functions[0].function);
  await page.getByRole('button', { name: 'Calls', exact: true }).click();
  assert.deepEqual(await column(page, 'td:nth-child(3)'), calls.slice(0, 200));
  await page.getByRole('button', { name: 'Calls', exact: true }).click();
  await page.getByRole('button', { name: 'Next', exact: true }).click();
  await page.reload();
  assert.deepEqual(await column(page, 'td:nth-child(3)'), calls.reverse().slice(200, 400));

  await page.getByLabel('Module').selectOption('shop');
  await page.getByLabel('Filter functions').fill(' TIC ');
  assert.deepEqual(await column(page, 'a'), ['tick']);
  await page.getByRole('link', { name: 'tick' }).click();
  await topFrame(page, 'tick');
  await page.waitForURL(/to=/);
  assert.ok(parameter(page, 'to') - parameter(page, 'from') < 1000);
});

test('namesakes are told apart, and each opens itself in its thread, in a new tab too', async (t) => {
  const page = await open(t, '?q=helper&module=shop');
  assert.deepEqual((await column(page, '.profile-name .muted')).sort(), ['shop.c:5', 'worker.c:3']);
  const link = (file) => page.getByRole('row', { name: file }).getByRole('link');
  const [tab] = await Promise.all([page.context().waitForEvent('page'), link('worker.c').click({ modifiers: ['Control'] })]);
  await tab.bringToFront();
  await topFrame(tab, /helper.*worker\.c/);
  assert.notEqual(parameter(tab, 'tid'), String(shop.mainTid));
  await tab.close();
  await link('shop.c').click();
  await topFrame(page, /helper.*shop\.c/);
});

test('a function that was entered before the ring began opens', async (t) => {
  const wrapped = await recordShop(daemon, { options: ['--psb-period', '256', '--buffer-size', '4K'] });
  const page = await open(t, '?q=count_up', wrapped);
  assert.deepEqual(await column(page, 'td:nth-child(3)'), ['0']);
  await page.getByRole('link', { name: 'count_up' }).click();
  await topFrame(page, 'count_up');
  await page.getByText('Its entry is not in the trace').waitFor();
});

test('the flame graph is to scale, zooms, and leads to the timeline', async (t) => {
  const page = await open(t);
  const flame = page.getByRole('region', { name: 'Flame graph' });
  const box = (name) => flame.getByRole('button', { name, exact: true });
  const share = async (name) => (await box(name).boundingBox()).width / (await page.locator('.flame-sheet').boundingBox()).width;
  const total = (name) => functions.find((each) => each.function === name).totalInstructions;
  assert.ok(Math.abs(await share('tick') - total('tick') / shop.instructions) < 0.005);
  await box('count_up').click();
  await flame.getByRole('link', { name: 'Open in the timeline' }).waitFor();
  await page.reload();
  assert.ok(Math.abs(await share('tick') - total('tick') / total('count_up')) < 0.005);
  await page.getByLabel('Filter functions').fill('tick');
  assert.deepEqual(await flame.locator('.flame-sheet button:not(.dim)').allTextContents(), ['tick']);
  await flame.getByRole('link', { name: 'Open in the timeline' }).click();
  await topFrame(page, 'count_up');
});

test('downloads its exports, but not an empty one', async (t) => {
  const page = await open(t, '?module=shop');
  await column(page, 'a');
  for (const [label, suffix, content] of [['Folded', '.folded', /;tick \d+$/m], ['Coverage', '.info', /^DA:4,20000/m], ['Perfetto', '.json', /"tick"/]]) {
    const { name, text } = await saved(page, page.getByRole('button', { name: label }));
    assert.ok(name.endsWith(suffix) && content.test(text), label);
  }
  const bare = await recordShop(daemon, { flags: ['-s'] });
  await page.goto(`${daemon.url}/#/traces/${bare.id}/profile?module=shop`);
  await page.getByRole('link', { name: 'shop+0x' }).first().waitFor();
  await page.getByRole('button', { name: 'Coverage' }).click();
  await page.getByRole('dialog').getByText('No code that ran in shop has source lines').waitFor();
});

// A run that long would take a minute to record, so its profile is made here.
test('a huge export is announced, and can be thinned', async (t) => {
  const page = await open(t);
  const json = { functions: [{ ...functions[0], calls: 2e7, totalInstructions: 3e8 }], caveat: null, nextCursor: null };
  await page.route('**/profile?*', (route) => route.fulfill({ json }));
  await page.reload();
  await column(page, 'a');
  await page.getByRole('button', { name: 'Perfetto' }).click();
  await page.getByRole('dialog').getByText(/20,000,000 calls it takes about 3\.\d+ GiB/).waitFor();
  const { text } = await saved(page, page.getByRole('dialog').getByRole('button', { name: 'Download' }));
  assert.ok(text.includes('"count_up"') && !text.includes('"tick"'));
});

test('the thread picker keeps the focus, and names have room at every width', async (t) => {
  const page = await open(t);
  await page.getByLabel('Thread').focus();
  for (let i = 0; i < 2; i++) await page.keyboard.press('ArrowDown');
  await page.getByRole('link', { name: 'work', exact: true }).waitFor();
  assert.equal(await page.getByRole('link', { name: 'count_up' }).count(), 0);
  for (const width of [900, 768, 390]) {
    await page.setViewportSize({ width, height: 800 });
    assert.ok((await page.locator('.by-function').boundingBox()).width > 0.4 * width);
    await assertNoOverlap(page);
  }
});
