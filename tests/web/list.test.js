// Filtering, changing and refreshing the list of traces, and the page of failures.
import assert from 'node:assert/strict';
import { cp, readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { test } from 'node:test';
import { BINARY, run, startDaemon } from './harness.js';
import { button, listed, rowOf, saveBundle } from './list_page.js';

const daemon = await startDaemon();
const { passing, failing } = await daemon.recordExample();
const { folder, archive } = await saveBundle(daemon, failing);

const stored = async () => (await daemon.api('/v1/traces')).traces;
const change = (trace, patch) => daemon.api(`/v1/traces/${trace.id}`, { method: 'PATCH', body: JSON.stringify(patch) });
const isList = (url) => url.pathname === '/v1/traces';

/** Opens a page. Once that is closed, and asks for nothing more, deletes the traces that the test added. */
async function open(t, ...rest) {
  const page = await daemon.open(t, ...rest);
  t.after(async () => {
    for (const { id } of (await stored()).slice(0, -2)) await daemon.api(`/v1/traces/${id}?evenIfPinned=true`, { method: 'DELETE' });
  });
  return page;
}

/** Stores each upload, and leaves its reply to `answer`. Playwright cannot read a file in a request's body. */
function interceptUploads(page, answer) {
  return page.route(isList, async (route) => {
    if (route.request().method() !== 'POST') return route.fallback();
    const headers = { 'Idempotency-Key': await route.request().headerValue('Idempotency-Key') ?? '' };
    return answer(route, await daemon.api('/v1/traces', { method: 'POST', headers, body: await readFile(archive) }));
  });
}

test('the list shows what failed, and its filters add up', async (t) => {
  const page = await open(t);
  await listed(page, [failing, passing]);
  const { test: name, message } = failing.firstFailure;
  assert.equal(await rowOf(page, failing).locator('.finding').innerText(), `${name} calendar_test.c:${failing.firstFailure.line}\n${message}`);
  await page.getByLabel('Outcome').selectOption('passed');
  await listed(page, [passing]);
  await page.getByLabel('Tags', { exact: true }).fill(' year: 2024 ');
  await page.getByRole('link', { name: 'example:calendar' }).and(page.locator('[href*=year]')).click();
  await page.waitForURL(/tag=year:2024&tag=example:calendar&outcome=passed$/);
  await listed(page, [passing]);

  await page.goto(`${daemon.url}/#/?q=year: 2000`);
  await listed(page, [failing]);
});

test('the list refreshes, keeps the focus, and outlasts an outage', async (t) => {
  const page = await open(t, '#/absent', { refusals: [502] });
  await page.clock.install();
  await page.goto(`${daemon.url}/?#/`);
  await button(rowOf(page, passing), 'Download').focus();
  const added = await daemon.push(archive);
  await page.clock.fastForward('05:00');
  await listed(page, [added, failing, passing]);
  assert.equal(await rowOf(page, passing).locator(':focus').getAttribute('aria-label'), 'Download');
  await rowOf(page, passing).getByText('5 min ago').waitFor();

  await page.route(isList, (route) => route.fulfill({ status: 502 }), { times: 1 });
  await page.clock.fastForward('00:11');
  await page.getByText('may be out of date').waitFor();
  await listed(page, [added, failing, passing]);
  await page.clock.fastForward('00:11');
  await page.getByText('may be out of date').waitFor({ state: 'hidden' });
});

test('Back returns to the same place in the list', async (t) => {
  const page = await open(t, '#/', { viewport: { width: 390, height: 330 } });
  const top = () => page.locator('.feed > .scroll').evaluate((element) => element.scrollTop);
  await rowOf(page, passing).scrollIntoViewIfNeeded();
  const before = await top();
  assert.ok(before > 0);
  await rowOf(page, passing).getByRole('link').first().dispatchEvent('click');
  await page.getByRole('heading', { name: passing.name }).waitFor();
  await page.goBack();
  await listed(page, [failing, passing]);
  assert.equal(await top(), before);
});

test('an unpin asks first only if the trace has expired', async (t) => {
  const trace = await daemon.push(archive, '--pin');
  const page = await open(t);
  const pin = button(rowOf(page, trace), 'Pin');
  await pin.click();
  await pin.and(page.locator('[aria-pressed=false]')).waitFor();

  await change(trace, { pinned: true, expiresAt: new Date(Date.now() + 3000).toISOString() });
  await page.reload();
  while (!(await daemon.api(`/v1/traces/${trace.id}/expiry`)).overdue) await page.waitForTimeout(100);
  await pin.click();
  assert.match(await page.getByRole('dialog').innerText(), /deleted in 10 minutes/);
  await button(page, 'Cancel').click();
  await pin.and(page.locator(':not([aria-busy])')).click();
  assert.equal((await daemon.api(`/v1/traces/${trace.id}`)).pinned, true);
  await button(page, 'Unpin').click();
  await pin.and(page.locator('[aria-pressed=false]')).waitFor();
});

test('an upload that is cancelled while the server checks it is not kept', async (t) => {
  const page = await open(t);
  await interceptUploads(page, async (route, trace) => {
    await page.getByTitle('Cancel or dismiss').click();
    await route.fulfill({ status: 201, json: trace });
  });
  const deleted = page.waitForResponse((reply) => reply.request().method() === 'DELETE');
  await page.locator('input[multiple]').setInputFiles(archive);
  await deleted;
  await page.locator('.uploads li').waitFor({ state: 'detached' });
  assert.equal((await stored()).length, 2);
});

test('an upload whose reply was lost is stored once, and can be named and tagged', async (t) => {
  const page = await open(t, '#/', { refusals: [502] });
  let tries = 0;
  await interceptUploads(page, (route, trace) => route.fulfill(tries++ ? { status: 201, json: trace } : { status: 502 }));
  await page.locator('input[multiple]').setInputFiles(archive);
  await button(page, 'Try again').click();
  await button(page, 'Name and tags').click();
  const [trace, ...others] = await stored();
  assert.equal(others.length, 2);

  await change(trace, { tags: { meanwhile: 'added' } });
  const dialog = page.getByRole('dialog');
  await dialog.getByLabel('Name', { exact: true }).fill('renamed');
  await dialog.getByLabel('Tags').fill('bug 12');
  await button(dialog, 'Save').click();
  await dialog.getByText('Write “bug 12” as KEY:VALUE').waitFor();
  await dialog.getByLabel('Tags').fill('bug: http://bugs/12\n\nyear:2000');
  await button(dialog, 'Save').click();
  await rowOf(page, trace).getByRole('link', { name: 'renamed' }).click();
  assert.deepEqual((await stored())[0].tags, { bug: 'http://bugs/12', meanwhile: 'added', year: '2000' });

  await button(page.getByRole('banner'), 'Edit name and tags').click();
  await dialog.getByLabel('Name', { exact: true }).fill('again');
  await page.keyboard.press('Enter');
  await page.getByRole('heading', { name: 'again' }).waitFor();
});

test('a folder of bundles becomes a trace for each', async (t) => {
  const top = join(daemon.scratch, 'top');
  await cp(folder, join(top, 'night/a'), { recursive: true });
  await run(BINARY, ['pull', passing.id, join(top, 'night/b'), '--server', daemon.url]);
  await cp(archive, join(top, 'night/c.tar.gz'));
  await writeFile(join(top, '.DS_Store'), 'x');
  const page = await open(t, '#/', { refusals: [422] });
  await page.locator('input[webkitdirectory]').setInputFiles(top);
  await button(page, 'Upload the 3 things in it as a trace each').click();
  await page.getByText('Stored as').nth(2).waitFor();
  assert.deepEqual((await stored()).slice(0, -2).map(({ outcome }) => outcome).sort(), ['failed', 'failed', 'passed']);
});

test('a failure has its history, leads to its traces, and is marked once it is flaky', async (t) => {
  const again = await daemon.push(archive, '--tag', 'commit:abc', '--tag', 'branch:main');
  const page = await open(t);
  await page.getByRole('link', { name: 'Failures' }).click();
  const group = page.locator(`[data-signature="${failing.firstFailure.signature}"]`);
  await group.getByText('Last 30 days: 2 failed, 1 passed').waitFor();
  assert.match(await group.innerText(), /Last seen .* at abc[^]*On main/);
  assert.equal(await group.getByRole('link').first().getAttribute('href'), `#/traces/${again.id}`);
  assert.equal(await group.getByText('flaky', { exact: true }).count(), 0);
  await page.getByLabel('Flakiness').selectOption('true');
  await page.getByText('No failure matches').waitFor();

  await change(passing, { tags: { commit: 'abc' } });
  await page.reload();
  await group.getByText('flaky', { exact: true }).waitFor();
  await group.getByRole('link', { name: '2 traces' }).click();
  await listed(page, [again, failing]);
  await button(page, 'Show the others too').click();
  await listed(page, [again, failing, passing]);
});
