// What all views share: narrow screens, notices, remedies, and being served through a proxy or over TLS.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import { readFile, readdir, writeFile } from 'node:fs/promises';
import { createServer, request } from 'node:http';
import { join } from 'node:path';
import { test } from 'node:test';
import { withPageRemedy } from '../../web/lib/remedies.js';
import { BINARY, ROOT, run, startDaemon } from './harness.js';

const NAME = 'integration/storage/test_compaction_with_snapshots[postgres-16]';

const daemon = await startDaemon('--allow-host', '127.0.0.1');
const program = join(daemon.scratch, 'doomed');
const folder = join(daemon.scratch, 'bundle');
await writeFile(`${program}.c`, `#include <assert.h>
volatile int sink;
int main(void) {
  for (int i = 0; i < 60000; i++) if (i % 3) sink++;
  assert(sink == 1);
}
`);
await run('gcc', ['-g', '-o', program, `${program}.c`]);
await run('objcopy', ['--only-keep-debug', program, join(daemon.scratch, 'symbols')]);
await run('strip', ['-g', program]);
await assert.rejects(run(BINARY, ['record', '--backend', 'emulator', '--psb-period', '256', '--buffer-size', '8K', '-o', folder, '--', program], { cwd: daemon.scratch }));
const trace = await daemon.push(folder, '--name', NAME, '--tag', 'branch:feature/a-rather-long-name', '--tag', `commit:${'ab'.repeat(20)}`);

const button = (scope, name) => scope.getByRole('button', { name, exact: true });

/** Waits until the view has loaded, and fails if it could not. */
async function settled(page) {
  await page.waitForFunction(() => document.querySelector('.view > *') && !document.querySelector('.view .loading'));
  assert.deepEqual(await page.locator('.state.failure').allInnerTexts(), []);
}

/** Runs in the page. Names the controls that overlap or stick out, but for those that a strip scrolls. */
function misplaced(selector) {
  const boxes = [...document.querySelectorAll(selector)].filter((each) => each.checkVisibility() && !each.closest('.tags'))
    .map((each) => ({ name: each.ariaLabel ?? each.textContent, box: each.getBoundingClientRect() }));
  const overlap = (a, b) => Math.min(a.right, b.right) - Math.max(a.left, b.left) > 1 && Math.min(a.bottom, b.bottom) - Math.max(a.top, b.top) > 1;
  return boxes.filter(({ box }, at) => box.right > innerWidth || boxes.slice(0, at).some((other) => overlap(box, other.box))).map(({ name }) => name);
}

test('no control overlaps another or sticks out, and names are whole, from a phone up', async (t) => {
  const page = await daemon.open(t, '#/absent');
  await page.evaluate(() => { document.querySelector('.forget').hidden = false; });
  for (const [hash, name, scope] of [['#/', 'td.name', 'body'], ['#/failures', '.group h2', 'body'], [`#/traces/${trace.id}/layers`, 'h1', ':is(.header, .tabs)']]) {
    await page.goto(`${daemon.url}/${hash}`);
    await page.locator(name).waitFor();
    for (const width of [390, 768, 900, 960, 1400]) {
      await page.setViewportSize({ width, height: 800 });
      assert.deepEqual(await page.evaluate(misplaced, `${scope} :is(a, button, input, select, h1)`), [], `${hash} at ${width}`);
      const isWhole = await page.locator(name).evaluate((each) => each.scrollWidth <= each.clientWidth && each.scrollHeight <= each.clientHeight);
      assert.ok(isWhole, `${hash} at ${width}`);
    }
  }
});

test('each of the daemon\'s remedies that names a route is worded for the page', async () => {
  // The page cannot ask for what brings these.
  const unreachable = /no posted file has/;
  const messages = [];
  for (const top of ['api', 'store', 'trace']) {
    for (const path of (await readdir(join(ROOT, top), { recursive: true })).filter((each) => each.endsWith('.c'))) {
      messages.push(...(await readFile(join(ROOT, top, path), 'utf8')).match(/"[^"\n]*(GET|POST|PATCH|DELETE) \/v1\/[^"\n]*"/g) ?? []);
    }
  }
  assert.ok(messages.length > 5);
  assert.deepEqual(messages.filter((each) => !unreachable.test(each) && withPageRemedy(each).includes('/v1/')), []);
});

test('a warning leads to the upload of what is missing', async (t) => {
  const page = await daemon.open(t, `#/traces/${trace.id}/layers`);
  await page.getByRole('button', { name: /warnings$/ }).click();
  assert.match(await page.getByRole('dialog').innerText(), /send its debug file to “Binaries”/);
  await page.keyboard.press('Escape');
  await button(page, 'Binaries').click();
  await page.getByRole('listitem', { name: program }).locator('input').setInputFiles(join(daemon.scratch, 'symbols'));
  await page.getByText('1 trace will be indexed again').waitFor();
  const { warnings } = await daemon.api(`/v1/traces/${trace.id}?wait=true`);
  assert.ok(warnings.every(({ code }) => code !== 'no-debug-info'));
});

/** Visits every page and tab below `base`, and writes, uploads and downloads. */
async function tour(page, base) {
  const strays = [];
  page.on('request', (each) => each.url().startsWith(`${base}/`) || each.url().startsWith('blob:') || strays.push(each.url()));
  await page.goto(`${base}/#/`);
  await page.locator('input[webkitdirectory]').setInputFiles(folder);
  await page.getByRole('list', { name: 'Uploads' }).getByRole('link').click();
  await page.locator('.tabs a').first().waitFor();
  for (const tab of await page.locator('.tabs a').allInnerTexts()) {
    await page.locator('.tabs a', { hasText: tab }).click();
    await page.locator('.tabs [aria-current]', { hasText: tab }).waitFor();
    await settled(page);
    assert.match(await page.locator('.notices').innerText(), /lost its start/, tab);
  }
  await button(page, 'Pin').click();
  await page.getByRole('banner').locator('[aria-pressed=true]').waitFor();
  const [download] = await Promise.all([page.waitForEvent('download'), button(page.getByRole('banner'), 'Download').click()]);
  assert.match((await run('tar', ['tzf', await download.path()])).stdout, /trace\.json/);
  await page.getByRole('link', { name: 'Failures' }).click();
  await page.locator('.groups > li').first().waitFor();
  await page.getByRole('link', { name: 'API', exact: true }).click();
  assert.ok((await page.locator('.command code').first().innerText()).includes(`"${base}/v1/`));
  assert.deepEqual(strays, []);
}

test('everything works under a proxy\'s path prefix, and each view says that the trace wrapped', async (t) => {
  const prefix = '/tools/traces';
  const proxy = createServer((incoming, outgoing) => {
    if (!incoming.url.startsWith(`${prefix}/`)) return outgoing.writeHead(404).end();
    const headers = { ...incoming.headers, 'x-forwarded-for': '127.0.0.1' };
    const onward = request(daemon.url + incoming.url.slice(prefix.length), { method: incoming.method, headers },
      (reply) => reply.pipe(outgoing.writeHead(reply.statusCode, reply.headers)));
    onward.on('error', () => outgoing.destroy());
    outgoing.on('close', () => onward.destroy());
    return incoming.pipe(onward);
  });
  await once(proxy.listen(0, '127.0.0.1'), 'listening');
  const page = await daemon.open(t, '#/absent');
  t.after(() => proxy.close().closeAllConnections());
  await page.getByText('There is no such page').waitFor();
  await tour(page, `http://127.0.0.1:${proxy.address().port}${prefix}`);
});

test('and over TLS', async (t) => {
  const [key, cert] = ['key', 'cert'].map((name) => join(daemon.scratch, name));
  await run('openssl', ['req', '-x509', '-newkey', 'ec', '-pkeyopt', 'ec_paramgen_curve:P-256', '-nodes', '-subj', '/CN=test', '-keyout', key, '-out', cert]);
  const secure = await startDaemon('--tls-cert', cert, '--tls-key', key);
  assert.match(secure.url, /^https:/);
  await tour(await secure.open(t, '#/absent', { ignoreHTTPSErrors: true }), secure.url);
});
