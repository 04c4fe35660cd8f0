// The list of traces, uploads, and what surrounds a trace's views.
import assert from 'node:assert/strict';
import { cp, readFile, readdir, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { test } from 'node:test';
import { BINARY, run, startDaemon } from './harness.js';
import { button, listed, rowOf, saveBundle } from './list_page.js';

const MARKUP = '<img src=x onerror=alert(1)>';

const daemon = await startDaemon();
const { passing, failing } = await daemon.recordExample();
const { folder, archive } = await saveBundle(daemon, failing);

async function pick(page, name, path) {
  const [chooser] = await Promise.all([page.waitForEvent('filechooser'), button(page, name).click()]);
  await chooser.setFiles(path);
}

/** As the desktop does it, so that a folder has its entries. */
async function drop(page, ...files) {
  await button(page, 'Upload files').waitFor();
  const session = await page.context().newCDPSession(page);
  for (const type of ['dragEnter', 'dragOver', 'drop']) {
    await session.send('Input.dispatchDragEvent', { type, x: 600, y: 500, data: { items: [], files, dragOperationsMask: 1 } });
  }
}

async function downloaded(page, scope) {
  const [download] = await Promise.all([page.waitForEvent('download'), button(scope, 'Download').click()]);
  assert.match(download.suggestedFilename(), /\.tar\.gz$/);
  return (await run('tar', ['tzf', await download.path()])).stdout.split('\n');
}

test('searches stay in the URL', async (t) => {
  const page = await daemon.open(t);
  await listed(page, [failing, passing]);
  assert.match(await rowOf(page, failing).innerText(), /SIGABRT/);
  assert.match(await rowOf(page, passing).innerText(), /exit 0/);

  await page.keyboard.press('/');
  await page.keyboard.type('2024');
  await listed(page, [passing]);
  await page.reload();
  await listed(page, [passing]);

  await page.getByLabel('Function').fill('abort');
  await page.getByText('No trace matches').waitFor();
  await page.getByLabel('Search').fill('');
  await listed(page, [failing]);

  await page.getByLabel('Function').fill('');
  await listed(page, [failing, passing]);
  await page.getByLabel('Tags', { exact: true }).fill('example, result:passed');
  await listed(page, [passing]);
});

test('the keyboard opens a trace, and ? lists the keys', async (t) => {
  const page = await daemon.open(t, '#/?tag=example');
  await listed(page, [failing, passing]);
  await page.keyboard.press('?');
  assert.match(await page.getByRole('dialog').innerText(), /Next row/);
  for (const key of ['Escape', 'j', 'j', 'k', 'Enter']) await page.keyboard.press(key);
  await page.getByRole('heading', { name: failing.name }).waitFor();
  assert.deepEqual(await page.locator('.tabs a').allInnerTexts(), ['Explanation', 'Timeline', 'Profile', 'Compare', 'Layers']);
  assert.match(await page.locator('.tabs .facts').innerText(), failing.recording.backend === 'translator' ? /software PT/ : /Intel PT/);
});

test('an empty repository takes archives and folders, picked or dropped', async (t) => {
  const fresh = await startDaemon();
  const page = await fresh.open(t);
  await page.getByText(`tracedepot record --push ${fresh.url} --`).waitFor();
  // A drop has one dragover, so the page must not change under it.
  const ready = (count) => page.waitForFunction((rows) => document.querySelectorAll('tbody .unit').length === rows, count);
  await pick(page, 'Upload files', archive);
  await pick(page, 'Upload folder', folder);
  await ready(2);
  await drop(page, archive, folder);
  await ready(4);
  await drop(page, ...(await readdir(folder)).map((name) => join(folder, name)));
  await button(page.getByRole('dialog', { name: 'One trace, or several?' }), 'Upload').click();
  await ready(5);
  const { traces } = await fresh.api('/v1/traces');
  assert.deepEqual(traces.map(({ instructions }) => instructions), Array(5).fill(failing.instructions));
});

test('faults are shown beside their paths', async (t) => {
  const broken = join(daemon.scratch, 'broken');
  await cp(folder, broken, { recursive: true });
  const description = JSON.parse(await readFile(join(broken, 'trace.json'), 'utf8'));
  description.processes[0].pid = MARKUP;
  delete description.cpuInfo;
  await writeFile(join(broken, 'trace.json'), JSON.stringify(description));

  const page = await daemon.open(t, '#/', { refusals: [422] });
  await drop(page, broken);
  await page.locator('.faults').waitFor();
  assert.deepEqual((await page.locator('.faults dt').allInnerTexts()).sort(), ['/cpuInfo', '/processes/0/pid']);
});

test('one of several descriptions can be chosen', async (t) => {
  const both = join(daemon.scratch, 'both');
  for (const name of ['a', 'b']) await cp(folder, join(both, name), { recursive: true });
  // The copy keeps its tags, so it would join the lists of other tests.
  const fresh = await startDaemon();
  const page = await fresh.open(t, '#/', { refusals: [422] });
  await drop(page, both);
  await page.getByLabel('Description').fill('both/b/trace.json');
  await button(page, 'Use this one').click();
  await page.getByText('Stored as').waitFor();
});

test('markup in a name or a tag stays text, through pin, download and delete', async (t) => {
  const trace = await daemon.push(archive, '--name', MARKUP, '--tag', `note:${MARKUP}&#`);
  const page = await daemon.open(t, '#/', { refusals: [404] });
  await page.getByRole('link', { name: `note:${MARKUP}&#` }).click();
  await listed(page, [trace]);
  await page.getByRole('link', { name: MARKUP, exact: true }).click();
  await page.getByRole('heading', { name: MARKUP }).waitFor();
  const title = page.getByRole('banner');

  await button(title, 'Pin').click();
  await title.locator('[aria-pressed=true]').waitFor();
  assert.ok((await downloaded(page, title)).includes('trace.json'));
  await button(title, 'Delete').click();
  await page.getByRole('dialog').getByText(MARKUP).waitFor();
  assert.equal(await page.locator('img[onerror]').count(), 0);
  await page.keyboard.press('Enter');
  assert.equal((await daemon.api(`/v1/traces/${trace.id}`)).pinned, true);

  await button(title, 'Delete').click();
  await button(page.getByRole('dialog'), 'Delete').click();
  await rowOf(page, failing).waitFor();
  assert.equal(await rowOf(page, trace).count(), 0);
  await page.goBack();
  await page.getByText('There is no such trace').waitFor();
});

test('a trace says why it cannot be shown yet', async (t) => {
  const page = await daemon.open(t);
  let changes = { state: 'indexing' };
  let endIndexing;
  const indexed = new Promise((resolve) => { endIndexing = resolve; });
  await page.route((url) => url.pathname === `/v1/traces/${failing.id}`, async (route) => {
    if (route.request().url().includes('wait')) await indexed;
    await route.fulfill({ json: { ...failing, ...changes } });
  });
  await rowOf(page, failing).getByRole('link').first().click();
  await page.getByText('Indexing. The trace opens').waitFor();
  changes = { state: 'failed', failure: 'it ran out of memory', warnings: [{ code: 'unknown-cpu', detail: 'a new CPU' }] };
  endIndexing();
  await page.getByText('It ran out of memory').waitFor();
  await button(page, '1 warning').click();
  assert.match(await page.getByRole('dialog').innerText(), /unknown-cpu\s+A new CPU/);

  changes = { state: 'needs-module', failure: 'it needs its vmlinux' };
  await page.reload();
  await button(page, 'Upload vmlinux').waitFor();
});

test('a failed trace is tried again', async (t) => {
  const page = await daemon.open(t);
  const isRecord = (url) => url.pathname === `/v1/traces/${failing.id}`;
  await page.route(isRecord, (route) => route.fulfill({ json: { ...failing, state: 'failed', failure: 'it took too long' } }));
  await rowOf(page, failing).getByRole('link').first().click();
  await page.getByText('It took too long').waitFor();
  await page.unroute(isRecord);
  const [reply] = await Promise.all([page.waitForResponse(/\/reindex$/), button(page, 'Try again').click()]);
  assert.ok(reply.ok());
  await page.getByText('It took too long').waitFor({ state: 'detached' });
});

test('the list has pages', async (t) => {
  const page = await daemon.open(t, '#/absent');
  await page.route(/\/v1\/traces\?/, (route) => route.continue({ url: route.request().url().replace(/limit=\d+/, 'limit=1') }));
  await page.goto(`${daemon.url}/#/?tag=example`);
  await listed(page, [failing]);
  await page.getByRole('link', { name: 'Older' }).click();
  await listed(page, [passing]);
  await page.getByRole('link', { name: 'Newest' }).click();
  await listed(page, [failing]);
});

test('the theme follows the system until one is chosen', async (t) => {
  const page = await daemon.open(t, '#/', { colorScheme: 'dark' });
  await page.locator('html[data-theme=dark]').waitFor();
  await button(page, 'Theme: system').click();
  await page.reload();
  await page.locator('html[data-theme=light]').waitFor();
});

test('a token is asked for, used and forgotten', async (t) => {
  const locked = await startDaemon();
  const trace = await locked.push(archive);
  const { stdout: secret } = await run(BINARY, ['token', 'create', '--data', locked.data, '--name', 'me', '--scope', 'read']);
  while ((await fetch(`${locked.url}/v1/traces`)).ok) await new Promise((resolve) => setTimeout(resolve, 100));

  const page = await locked.open(t, '#/', { refusals: [401, 403] });
  const enter = async (text) => {
    await page.getByLabel('Token', { exact: true }).fill(text);
    await page.keyboard.press('Enter');
  };
  await enter('wrong');
  await page.getByRole('dialog').getByRole('alert').waitFor();
  await enter(secret.trim());
  await listed(page, [trace]);
  await page.reload();
  assert.ok((await downloaded(page, rowOf(page, trace))).includes('trace.json'));
  await pick(page, 'Upload files', archive);
  await page.getByText("scope 'write'").waitFor();

  await button(page, 'Forget token').click();
  await button(page, 'Cancel').click();
  await button(page, 'Try again').waitFor();
  assert.equal(await page.evaluate(() => JSON.stringify(localStorage)), '{}');
});
