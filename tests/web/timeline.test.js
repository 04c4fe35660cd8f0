import assert from 'node:assert/strict';
import { test } from 'node:test';
import { startDaemon } from './harness.js';

const daemon = await startDaemon();
const { failing } = await daemon.recordExample();
const last = failing.instructions - 1;

const open = (t, query = '?at=-1', options) => daemon.open(t, `#/traces/${failing.id}${query}`, options);
const ask = (route) => daemon.api(`/v1/traces/${failing.id}/threads/main/${route}`);
const queryOf = (url) => new URLSearchParams(String(url).split('?')[1]);
const ownFrame = (page) => page.locator('.tl-stack .innermost .frame').innerText();
const matches = async (query) => (await ask(`search?${query}`)).matches.map(({ index }) => index);

/** Waits until the list and the stack are both at an instruction. */
async function cursorAt(page, index) {
  await page.locator(`#instruction-${index}[aria-selected=true] .tl-function`).waitFor();
  await page.locator('.tl-stack[aria-busy=false]').getByText(`Stack at #${index.toLocaleString('en-US')}`, { exact: true }).waitFor();
}

async function find(page, text, key = 'Enter') {
  await page.getByRole('searchbox', { name: 'Find' }).fill(text);
  await page.keyboard.press(key);
}

test('opens at the end, and steps backwards', async (t) => {
  const page = await open(t);
  await cursorAt(page, last);
  assert.match(await ownFrame(page), /test_invoice_is_due_after_90_days\s+calendar_test.c:61/);

  await page.keyboard.press('ArrowDown');
  await page.getByText('The thread ends').waitFor();
  await page.keyboard.press('ArrowUp');
  await cursorAt(page, last - 1);

  await page.locator('.tl-stack .innermost .frame').click();
  await page.locator('.tl-stack li.innermost:first-child').waitFor();
  assert.match(await page.locator('[aria-selected=true]').innerText(), /call/);
  let at = Number((await page.locator('[aria-selected=true]').getAttribute('id')).split('-')[1]);
  for (const [key, by] of [['Shift+O', 'over'], ['Shift+O', 'over'], ['Shift+L', 'line'], ['Shift+U', 'out']]) {
    at = (await ask(`step?from=${at}&by=${by}&direction=backward`)).index;
    await page.keyboard.press(key);
    await cursorAt(page, at);
  }
  await page.getByRole('button', { name: 'Step forward one instruction' }).click();
  await cursorAt(page, at + 1);

  await page.goBack();
  await cursorAt(page, last - 1);
});

test('a held key waits for its step', async (t) => {
  const page = await open(t);
  await cursorAt(page, last);
  let release;
  const released = new Promise((resolve) => { release = resolve; });
  await page.route('**/step?*', (route) => released.then(() => route.continue()));
  await page.keyboard.down('Shift');
  for (let i = 0; i < 10; i++) await page.keyboard.down('U');
  release();
  const { index } = await ask('step?by=out&direction=backward');
  await cursorAt(page, index);
  await page.keyboard.press('ArrowUp');
  await cursorAt(page, index - 1);
});

test('finds functions, lines, addresses and indexes', async (t) => {
  const [entry] = await matches('function=make_calendar');
  const page = await open(t, '?find=make_calendar');
  await cursorAt(page, entry);

  const arrivals = await matches('line=calendar_test.c:24');
  await find(page, 'calendar_test.c:24');
  await cursorAt(page, arrivals[0]);
  await find(page, 'main', 'Shift+Enter');
  await cursorAt(page, (await matches('function=main'))[0]);
  await find(page, '#1,000');
  await cursorAt(page, 1000);
  await find(page, (await ask(`instructions?start=${entry}&count=1`)).instructions[0].address, 'Shift+Enter');
  await cursorAt(page, entry);
  await find(page, 'make_calender');
  await page.getByText('did you mean "make_calendar"').waitFor();
});

test('zooms to a call, and a reload keeps the place', async (t) => {
  const [entry] = await matches('function=make_calendar');
  const { frames: [call], depth } = await ask(`stack?at=${entry}`);
  const page = await open(t, `?at=${entry}&from=${entry - 200}&to=${entry + 600}`, { reducedMotion: 'reduce' });
  await cursorAt(page, entry);
  const chart = page.locator('.tl-chart[aria-busy=false] canvas');
  const position = { x: ((await chart.boundingBox()).width * 202) / 800, y: 20 + 18 * (depth - 0.5) };
  await chart.hover({ position });
  assert.match(await page.getByRole('tooltip').innerText(), /^make_calendar/);

  const range = () => ['from', 'to'].map((name) => Number(queryOf(page.url()).get(name)));
  await chart.dblclick({ position });
  await page.waitForURL((url) => Number(queryOf(url).get('from')) > entry - 200);
  const [from, to] = range();
  assert.ok(from <= entry && to >= call.leftAt && to - from < 1.2 * (call.leftAt - entry));
  await page.mouse.wheel(0, 300);
  await page.waitForURL((url) => Number(queryOf(url).get('to')) > to);

  const [url, wider] = [page.url(), range()];
  await page.reload();
  await cursorAt(page, Number(queryOf(url).get('at')));
  await page.keyboard.press('d');
  await page.waitForURL((now) => String(now) !== url);
  const [panned, end] = range();
  assert.ok(panned > wider[0] && Math.abs(end - panned - (wider[1] - wider[0])) <= 1);
});

test('says so if a link names no thread', async (t) => {
  const page = await open(t, '?tid=0');
  await page.getByText('This trace has no thread 0').waitFor();
  await page.getByRole('combobox', { name: 'Thread' }).selectOption(String(failing.mainTid));
  await cursorAt(page, last);
});

// The example is too short for the server to give up on it, so the first replies are made here.
test('follows a search past an empty page, and says when a step stops early', async (t) => {
  const page = await open(t, '?at=0');
  await cursorAt(page, 0);
  await page.route('**/step?*', (route) => route.fulfill({ json: { index: 7, complete: false } }));
  await page.keyboard.press('o');
  await cursorAt(page, 7);
  await page.getByText('Step again to go on').waitFor();

  const entries = await matches('function=malloc');
  const json = { matches: [], next: entries[0] + 1, inlined: false, hint: null };
  await page.route('**/search?*', (route) => route.fulfill({ json }), { times: 1 });
  await find(page, 'malloc');
  await cursorAt(page, entries[1]);
});
