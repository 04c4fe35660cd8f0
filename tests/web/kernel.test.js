// The Kernel and Events tabs.
import assert from 'node:assert/strict';
import { join } from 'node:path';
import { test } from 'node:test';
import { ROOT, run, startDaemon } from './harness.js';
import { misfits } from './misfits.js';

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
  const page = await daemon.open(t, `#/traces/${id}/events?instance=.`);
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
  assert.deepEqual((await page.locator('.event-rows .event > :last-child').allTextContents()).slice(0, 3),
    ['outer() {', '  inner() {', '  } /* inner */']);
});

test('a call leads to its other end, on any CPU, and is found by function and by task name', async (t) => {
  const page = await daemon.open(t, `#/traces/${id}/events?instance=graph&cpu=0&at=0`);
  const cursor = page.getByRole('option', { selected: true });
  await page.getByRole('button', { name: 'Go to exit' }).click();
  await cursor.getByText('} /* outer */').waitFor();
  assert.equal(await page.getByLabel('CPU').inputValue(), '');
  await page.getByRole('button', { name: 'Go to entry' }).waitFor();
  await page.keyboard.press('m');
  await cursor.getByText('outer() {').waitFor();
  await page.getByRole('listbox').press('End');
  await cursor.getByText('<img src=x>-8').waitFor();
  await page.keyboard.press('m');
  await page.getByText('The call had not returned').waitFor();

  await page.keyboard.press('/');
  await page.keyboard.type('out*\n');
  await page.getByText('3 of 7 events').waitFor();
  await page.getByLabel('Task').fill('<img src=x>');
  await page.keyboard.press('Enter');
  await page.getByText('1 of 7 events').waitFor();
});

test('a space in a filter is refused, not dropped', async (t) => {
  const page = await daemon.open(t, `#/traces/${id}/events?instance=late&at=2`, { refusals: [400] });
  await cursorOn(page, 2);
  for (const [label, typed] of [['CPU', '0 1'], ['PID', '0 7'], ['Event', 'ti ck']]) {
    const field = page.getByLabel(label, { exact: true });
    await field.fill(typed);
    await field.press('Enter');
    await page.getByRole('alert').filter({ hasText: new RegExp(`^${label} .*"${typed}"`) }).waitFor();
    assert.deepEqual([await field.inputValue(), await field.getAttribute('aria-invalid')], [typed, 'true']);
    await field.fill('');
  }
  await page.getByRole('button', { name: 'Filter' }).click();
  await cursorOn(page, 2);
});

test('the cursor stays on its event through filters, though others share its time', async (t) => {
  const page = await daemon.open(t, `#/traces/${id}/events?instance=late&at=3`);
  await page.getByRole('link', { name: 'Only this task' }).click();
  await page.getByText('4 of 6 events').waitFor();
  await cursorOn(page, 3);
  await page.getByLabel('PID').fill('');
  await page.keyboard.press('Enter');
  await page.getByText('n=4', { exact: true }).waitFor();
  await cursorOn(page, 3);
});

test('events open on the instance that reaches the panic, with whole times, rows that copy as lines, and room on a phone', async (t) => {
  const page = await daemon.open(t, `#/traces/${id}/events`, { viewport: { width: 900, height: 700 } });
  await cursorOn(page, 5);
  assert.equal(await page.getByLabel('Instance').inputValue(), 'late');
  assert.deepEqual(await page.locator('.cell').evaluateAll((cells) => cells.filter((cell) => cell.scrollWidth > cell.clientWidth).length), 0);
  const [from, to] = await Promise.all([2, 3].map((n) => page.locator(`#event-${n}`).boundingBox()));
  await page.mouse.move(from.x + 2, from.y + 10);
  await page.mouse.down();
  await page.mouse.move(to.x + to.width - 30, to.y + 10, { steps: 3 });
  await page.mouse.up();
  assert.equal((await page.evaluate(() => String(getSelection()))).trim(),
    '1036800.000000001 0 init-7 tick n=2\n1036800.000000001 0 init-7 tick n=3');

  await page.getByLabel('Instance').selectOption('top');
  await cursorOn(page, 249_999);
  await page.waitForURL(/instance=\.&at=249999/);
  await page.setViewportSize({ width: 390, height: 760 });
  assert.deepEqual(await misfits(page), []);
});
