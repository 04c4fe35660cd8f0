// The Layers tab, of dumps and of PT traces.
import assert from 'node:assert/strict';
import { spawnSync } from 'node:child_process';
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { BINARY, ROOT, run, startDaemon } from './harness.js';
import { misfits } from './misfits.js';

const DUMP = join(ROOT, '../shared/corpus/kernel-dumps/go/vmcore');

const daemon = await startDaemon();
await run('/usr/bin/python3', ['-B', join(ROOT, 'tests/web/make_layerless.py'), daemon.scratch]);
const [toy, blind] = await Promise.all(['vmcore', 'blind.tar'].map((name) => daemon.push(join(daemon.scratch, name))));

const names = (page) => page.locator('.row-name').allTextContents();

// The toy kernel has no tasks, so these stand in for its rows. tests/unit/layers_test.c tests the real ones.
const processRow = (id, name, state, running, commandLine) => ({
  id, pid: id, name, state, running, commandLine, on: { layer: 'tasks', id }, threads: [id], frames: [], missing: {},
});
const ROWS = {
  processes: [
    processRow(1, 'init', 'R', true, ['/bin/sh', '/init']),
    processRow(102, 'a-name-of-15-ch', 'S', false, ['server', '--port', '8080']),
    processRow(184, 'spinner', 'R', false, ['./spinner']),
  ],
  tasks: [1, 77].map((id) => ({
    id, pid: id === 1 ? 1 : 4242, name: id === 1 ? 'init' : 'kworker/u1024:123-events_unbound', state: 'R', running: id === 1, cpu: 0,
    on: { layer: 'cpus', id: 0 }, frames: [{ function: 'panic', offset: 745, module: 'vmlinux' }], missing: {},
  })),
};

async function openStandIn(t, layer, options) {
  const page = await daemon.open(t, '#/', options);
  await page.route(/\/v1\/.*\/layers(\/|$)/, (route) => {
    const threads = ROWS[new URL(route.request().url()).pathname.split('/').at(-1)];
    const layers = ['tasks', 'processes'].map((name) => ({ name, available: true, reason: null }));
    return route.fulfill({ json: threads ? { threads, missing: [], nextCursor: null } : { layers } });
  });
  await page.goto(`${daemon.url}/#/traces/${toy.id}/layers/${layer}`);
  await page.locator('.layer').waitFor();
  return page;
}

test('the filter matches the states, command lines and PIDs that the table shows', async (t) => {
  const page = await openStandIn(t, 'processes');
  const found = async (typed) => {
    await page.getByLabel('Filter the rows').fill(typed);
    await page.locator('.layer').waitFor();
    return names(page);
  };
  assert.deepEqual(await found('running'), ['init']);
  assert.deepEqual(await found('runnable'), ['spinner']);
  assert.deepEqual(await found(' Sleeping '), ['a-name-of-15-ch']);
  assert.deepEqual(await found('/bin/sh /in'), ['init']);
  await page.getByRole('link', { name: 'tasks', exact: true }).click();
  await page.getByText('kworker').waitFor();
  assert.deepEqual(await found('4242'), [ROWS.tasks[1].name]);
});

test('frames have offsets, names are whole at 900 px, and a phone has room for all', async (t) => {
  const page = await openStandIn(t, 'tasks', { viewport: { width: 900, height: 700 } });
  assert.equal(await page.locator('.frame-name').textContent(), 'panic+0x2e9');
  const cut = (selector) => page.locator(selector).evaluateAll((all) => all.filter((each) => each.scrollWidth > each.clientWidth).length);
  assert.equal(await cut('.row-name'), 0);
  await page.setViewportSize({ width: 390, height: 760 });
  assert.deepEqual([await misfits(page), await cut('.layers > *')], [[], 0]);
});

test('a layer without rows says why', async (t) => {
  const page = await daemon.open(t, `#/traces/${blind.id}/layers`);
  await page.getByRole('heading', { name: 'This trace has no tasks' }).waitFor();
  await page.getByText('No instruction was decoded; the binary /opt/app/demo is missing').waitFor();
  const { layers } = await daemon.api(`/v1/traces/${toy.id}/layers`);
  await page.goto(`${daemon.url}/#/traces/${toy.id}/layers/tasks`);
  await page.getByText(layers[1].reason).waitFor();
});

test('a Go process leads to its goroutines, and each into the timeline', { skip: spawnSync('go', ['version']).error && 'there is no go' }, async (t) => {
  const program = join(daemon.scratch, 'relay');
  await run('go', ['build', '-o', program, join(ROOT, 'tests/api/programs/relay.go')]);
  await run(BINARY, ['record', '--backend', 'translator', '-o', `${program}.trace`, '--', program, 'x'], { cwd: daemon.scratch });
  const { id } = await daemon.push(`${program}.trace`);
  const { threads } = await daemon.api(`/v1/traces/${id}/layers/goroutines?dead=true`);
  const goroutine = threads.find(({ createdBy }) => createdBy?.function === 'main.main');
  const page = await daemon.open(t, `#/traces/${id}/layers/processes`);
  const details = page.getByRole('region', { name: 'Details' });
  await details.getByRole('link', { name: 'its goroutines' }).click();
  await page.getByRole('button', { name: goroutine.name, exact: true }).click();
  await details.getByText(`main.main relay.go:${goroutine.createdBy.line}`).waitFor();
  assert.deepEqual(await names(page), threads.map(({ name }) => name));

  const opens = async (name) => new URLSearchParams((await details.getByRole('link', { name }).getAttribute('href')).split('?')[1]);
  const [first, last] = [await opens('first ran'), await opens('last ran')];
  const end = goroutine.ranges.at(-1);
  assert.deepEqual([last.get('tid'), last.get('at')].map(Number), [end.tid, end.start + end.count - 1]);
  assert.deepEqual([first.get('tid'), first.get('at')].map(Number), [goroutine.ranges[0].tid, goroutine.ranges[0].start]);
  await details.locator('.ranges a').first().click();
  await page.getByLabel('Thread').waitFor();
  assert.equal(await page.getByLabel('Thread').inputValue(), first.get('tid'));

  await page.goBack();
  await page.getByLabel('Ended too').click();
  await page.getByText(`${threads.filter(({ state }) => state !== 'dead').length} rows`, { exact: true }).waitFor();
});

test('a dump leads from its panic up to a goroutine, and down again', { skip: !existsSync(DUMP) && 'there is no corpus' }, async (t) => {
  const dump = await daemon.push(DUMP);
  const { threads } = await daemon.api(`/v1/traces/${dump.id}/layers/goroutines`);
  const goroutine = threads.find(({ on }) => on);
  const page = await daemon.open(t, `#/traces/${dump.id}`);
  const details = page.getByRole('region', { name: 'Details' });
  const follow = async (name) => {
    await details.getByRole('link', { name, exact: true }).click();
    await details.getByRole('heading', { name }).waitFor();
  };
  const crash = page.getByRole('region', { name: 'Crashing CPU' });
  await crash.getByText('sysrq_handle_crash').waitFor();
  await crash.getByRole('link', { name: 'CPU' }).click();
  await details.getByRole('heading', { name: 'crashed' }).waitFor();

  await page.getByRole('link', { name: 'processes', exact: true }).click();
  await details.getByRole('heading', { name: 'init R running' }).waitFor();
  await page.getByRole('button', { name: 'parked' }).click();
  await details.getByRole('link', { name: 'its goroutines' }).waitFor();

  await page.getByRole('link', { name: 'tasks', exact: true }).click();
  await page.getByRole('row', { name: new RegExp(`^${goroutine.on.id} `) }).getByRole('button').click();
  await follow(`goroutine ${goroutine.id}`);
  await page.reload();
  await details.locator('.frame').first().waitFor();
  assert.deepEqual((await details.locator('.frame-name').allTextContents()).map((text) => text.split('+0x')[0]),
    goroutine.frames.map((frame) => frame.function));
  await follow(`task ${goroutine.on.id}`);
  await details.getByRole('link', { name: /^CPU/ }).click();
  await details.getByRole('link', { name: 'ran here last' }).click();
  await page.getByText('Only those on CPU').waitFor();
  await page.locator('.layer').waitFor();
  assert.equal(new Set(await page.locator('.layer a').allTextContents()).size, 1);
});
