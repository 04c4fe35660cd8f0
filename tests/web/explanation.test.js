// The explanation, and Compare on two builds with two threads.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { tokenise } from '../../web/lib/syntax.js';
import { startDaemon } from './harness.js';
import { till } from './till.js';

const daemon = await startDaemon();
const record = await till(daemon);
const passing = await record('items >= 10', ['--tag', 'branch:main']);
await record('items > 20');
const failing = await record('items > 10');
const hung = await record('items > 10', ['--timeout', '1s', '--no-source', '--name', 'alone'], { HANG: '1' });
const { failures, suspects } = await daemon.api(`/v1/traces/${failing.id}/explanation?wait=true`);
const compared = `#/traces/${failing.id}/compare?against=${passing.id}`;

const parameter = (page, name) => new URLSearchParams(page.url().split('?')[1]).get(name);
const region = (page, name) => page.getByRole('region', { name, exact: true });
const marked = (scope, mark) => scope.locator(`[data-mark=${mark}] code`).allTextContents().then((texts) => texts.map((text) => text.trim()));
const openTab = (page) => page.locator('.tabs [aria-current]');

/** Follows a link to the timeline, gives the instruction at its cursor, and comes back. */
async function follow(page, link) {
  await link.click();
  await page.locator('.tl-stack .frame').first().waitFor();
  const [id] = page.url().match(/(?<=traces\/)\w+/);
  const { instructions } = await daemon.api(`/v1/traces/${id}/threads/${parameter(page, 'tid')}/instructions?start=${parameter(page, 'at')}&count=1`);
  await page.goBack();
  return instructions[0];
}

test('the link that record prints opens on the check, and on the edit that broke it', async (t) => {
  const page = await daemon.open(t, new URL(failing.link).hash);
  await page.getByRole('heading', { name: 'test_bulk' }).waitFor();
  assert.equal(await page.locator('.headline pre').textContent(), 'FAIL <i>till_test.c:14');
  await page.getByRole('link', { name: 'seen in 2 runs' }).waitFor();
  const check = region(page, 'Where it failed');
  const suspect = page.getByRole('article', { name: 'Suspect 1', exact: true });
  assert.deepEqual(await marked(check, 'failed'), ['CHECK(discount(1000, 10) == 100);']);
  assert.deepEqual([await marked(suspect, 'removed'), await marked(suspect, 'suspect')], [['if (items >= 10)'], ['if (items > 10)']]);
  assert.deepEqual(await suspect.getByRole('listitem').allTextContents(), suspects[0].reasons.map(({ detail }) => detail));
  assert.match(await suspect.textContent(), /discount src\/price\.c:4.*<b>Not<\/b>/);

  assert.equal((await follow(page, check.getByRole('link', { name: 'Open in timeline' }))).index, failures[0].index);
  assert.equal((await follow(page, suspect.locator('[data-mark=suspect]'))).index, suspects[0].index);
  const others = region(page, 'Also failed');
  await others.locator('summary', { hasText: /test_baskets.*3 times/ }).click();
  assert.equal((await follow(page, others.getByRole('link', { name: 'Open in timeline' }))).index, failures[1].index);

  await region(page, 'Baselines').getByRole('listitem').filter({ hasText: `${passing.id} of main` }).getByRole('link', { name: 'Compare' }).click();
  await page.getByRole('heading', { name: 'price.c:4 in discount' }).waitFor();
});

test('a position, the Timeline tab and a run that passed all open the timeline', async (t) => {
  const page = await daemon.open(t, `#/traces/${failing.id}`);
  await openTab(page).getByText('Explanation').waitFor();
  await page.locator('.tabs').getByText('Timeline').click();
  await page.locator('.tl-stack .frame').first().waitFor();
  for (const tail of [passing.id, `${failing.id}?at=5`, `${failing.id}?find=discount`]) {
    await page.goto(`${daemon.url}/#/traces/${failing.id}`);
    await openTab(page).getByText('Explanation').waitFor();
    await page.goto(`${daemon.url}/#/traces/${tail}`);
    await openTab(page).getByText('Timeline').waitFor();
  }
});

test('a hang without source or a baseline says where each thread stood, and what is missing', async (t) => {
  const page = await daemon.open(t, `#/traces/${hung.id}`);
  await page.getByRole('heading', { name: 'The program hung' }).waitFor();
  assert.match(await region(page, 'Where it was stuck').textContent(), /audit till_test\.c:32.*was not kept/);
  await region(page, 'Also stuck').locator('summary', { hasText: 'main' }).waitFor();
  await page.getByRole('list', { name: 'Notes' }).getByText('There is no passing run').waitFor();
});

test('nothing is cut off or scrolls sideways on a phone', async (t) => {
  const page = await daemon.open(t, `#/traces/${failing.id}`, { viewport: { width: 390, height: 800 } });
  const overflowing = () => page.locator('.view, .findings, .card').evaluateAll((all) => all.filter((each) => each.scrollWidth > each.clientWidth).length);
  await page.locator('.other summary').click();
  assert.equal(await overflowing(), 0);
  await page.goto(`${daemon.url}/${compared}&path=src`);
  await page.locator('.run + .run .listing').waitFor();
  assert.equal(await overflowing(), 0);
});

test('Compare shows the text of each build, and opens a caller at its call even through the loader', async (t) => {
  const page = await daemon.open(t, compared);
  await page.getByRole('navigation', { name: 'Divergences' }).getByRole('heading', { name: /^auditor \d+ with auditor \d+$/ }).waitFor();
  // The auditor makes the first call of the library, which the loader binds.
  await page.locator('h4:has-text("auditor") + button').click();
  for (const [name, condition, next] of [['This run', 'items > 10', 'return 0;'], ['The other run', 'items >= 10', 'return total / 10; /* "<script>" */']]) {
    assert.equal((await region(page, name).locator('[data-new] code').textContent()).trim(), `if (${condition})`);
    assert.equal((await marked(region(page, name), 'taken'))[0], next);
    await region(page, name).getByRole('heading', { name: 'auditor' }).waitFor();
  }
  const call = await follow(page, page.getByRole('list', { name: 'Callers' }).getByRole('link', { name: 'audit' }));
  assert.deepEqual([call.function, call.line, call.kind], ['audit', 31, 'call']);
  await page.getByRole('heading', { name: 'price.c:4 in discount' }).waitFor();
});

test('Compare offers threads and modules, and takes a function, a path and a printed number', async (t) => {
  const page = await daemon.open(t, compared);
  const listed = async (changes) => {
    await page.goto(`${daemon.url}/${compared}`);
    await page.getByRole('button', { name: 'Threads and code', expanded: false }).click();
    await changes();
    await page.getByRole('button', { name: 'Compare' }).click();
    await page.locator('.view:has(.scope :is(input[value], option:not([value=""])[selected])) .compare').waitFor();
    return page.locator('.divergences button > :nth-child(2) > :first-child').allTextContents();
  };
  const { threads } = await daemon.api(`/v1/traces/${failing.id}/threads`);
  const auditor = threads.find(({ name }) => name === 'auditor');
  assert.deepEqual(await listed(() => page.getByLabel('Thread', { exact: true }).selectOption(String(auditor.tid))), ['discount', 'audit']);
  assert.deepEqual(await listed(() => page.getByLabel('Module').selectOption('libprice.so')), ['discount', 'discount']);
  assert.deepEqual(await listed(() => page.getByLabel('Path').fill('src')), ['discount', 'discount']);
  assert.deepEqual(await listed(() => page.getByLabel('From function').fill('test_baskets')), ['discount', 'test_baskets']);
  await listed(async () => {
    await page.getByLabel('From instruction').fill('1,134');
    await page.getByLabel('In the other run').fill(' #1,134');
  });
  assert.deepEqual([parameter(page, 'start'), parameter(page, 'againstStart')], ['1134', '1134']);
});

test('colouring never changes a text', () => {
  const pieces = ['/*', '*/', '//', '"', '\'', '`', '\\', ' ', '\t', 'if', '#', 'x', '0', 'é', '\n'];
  let seed = 1;
  const piece = () => pieces[(seed = seed * 48271 % 2147483647) % pieces.length];
  for (let round = 0; round < 2000; round++) {
    const lines = Array.from({ length: 16 }, piece).join('').split('\n');
    assert.deepEqual(tokenise(lines, 'a.c').map((tokens) => tokens.map(({ text }) => text).join('')), lines);
  }
});
