// The Kernel, Events and Layers tabs.
import assert from 'node:assert/strict';
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { ROOT, run, startDaemon } from './harness.js';

const DUMP = join(ROOT, '../shared/corpus/kernel-dumps/go/vmcore');

const daemon = await startDaemon();
const recording = join(daemon.scratch, 'tracing.tar');
await run('/usr/bin/python3', ['-B', join(ROOT, 'tests/web/make_tracefs.py'), recording]);
const { id } = await daemon.push(recording);

const cursorOn = (page, n) => page.getByRole('option', { selected: true }).getByText(`n=${n}`, { exact: true }).waitFor();

test('a recording opens with its panic, its log as text, and its overruns', async (t) => {
  const page = await daemon.open(t, `#/traces/${id}`);
  await page.getByRole('heading', { name: 'not syncing: test' }).waitFor();
  await page.getByText('Linux 6.1.0-test, crashed on CPU 1').waitFor();
  await page.getByLabel('Filter the log').fill('bug');
  assert.equal(await page.getByLabel('Kernel log').textContent(), '[    1.000000] BUG: <b>bad</b>\n');
  await page.getByRole('row', { name: 'CPU 1 125,000 42' }).getByRole('link').click();
  await page.getByText('125,000 of 250,000 events').waitFor();
});

test('events open at the end, and keys, the wheel and the scroll bar reach any of them', async (t) => {
  const page = await daemon.open(t, `#/traces/${id}/events`);
  const list = page.getByRole('listbox', { name: 'Events' });
  const top = async () => Number(await list.getByRole('option').first().getAttribute('aria-posinset'));
  await cursorOn(page, 249_999);
  assert.ok(await list.getByRole('option').count() < 50);
  await list.press('ArrowUp');
  await page.waitForURL(/at=249998/);
  await page.reload();
  await cursorOn(page, 249_998);
  assert.deepEqual(await page.getByRole('region', { name: 'Fields' }).locator('dt, dd').allTextContents(), ['n', '249998']);

  await list.press('Home');
  await cursorOn(page, 0);
  await list.dispatchEvent('wheel', { deltaY: 60 });
  assert.equal(await top(), 4);
  await list.evaluate((element) => { element.scrollTop = element.scrollHeight / 2; });
  await list.getByText('n=125010', { exact: true }).click();
  await cursorOn(page, 125_010);
});

test('filters narrow the events, and a match can be seen among all', async (t) => {
  const page = await daemon.open(t, `#/traces/${id}/events?cpu=x`, { refusals: [400] });
  await page.getByRole('alert').waitFor();
  await page.getByLabel('CPU').fill('0');
  await page.getByLabel('PID').fill('8');
  await page.keyboard.press('Enter');
  await page.getByText('No event passes').waitFor();
  await page.getByLabel('CPU').fill('1');
  await page.getByLabel('Event', { exact: true }).fill('test:*');
  await page.keyboard.press('Enter');
  await page.getByRole('option', { name: '<img src=x>-8' }).waitFor();
  await page.getByRole('link', { name: 'Among all events' }).click();
  await page.getByText('n=6', { exact: true }).waitFor();
  await cursorOn(page, 5);
});

test('function_graph is indented, with durations', async (t) => {
  const page = await daemon.open(t, `#/traces/${id}/events`);
  await page.getByLabel('Instance').selectOption('graph');
  await page.getByText('1.50 µs').waitFor();
  assert.deepEqual(await page.locator('.event-rows .event > :last-child').allTextContents(),
    ['outer() {', '  inner() {', '  } /* inner */']);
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
