import assert from 'node:assert/strict';
import { test } from 'node:test';
import { startDaemon } from './harness.js';
import { assertNoOverlap, recordShop } from './shop.js';

const daemon = await startDaemon();
const { failing } = await daemon.recordExample();
const shop = await recordShop(daemon);
const last = failing.instructions - 1;

const open = (t, query = '?at=-1', options) => daemon.open(t, `#/traces/${failing.id}${query}&pane=instructions`, options);
const openShop = (t, query, options) => daemon.open(t, `#/traces/${shop.id}${query}`, options);
const ask = (route) => daemon.api(`/v1/traces/${failing.id}/threads/main/${route}`);
const queryOf = (url) => new URLSearchParams(String(url).split('?')[1]);
const ownFrame = (page) => page.locator('.tl-stack .chosen .frame').innerText();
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

test('shows the command that opens its cursor in GDB', async (t) => {
  const page = await open(t, '?at=1234');
  await cursorAt(page, 1234);
  await page.getByRole('button', { name: 'GDB' }).click();
  assert.equal(await page.locator('dialog code').first().innerText(),
    `tracedepot gdb --server '${new URL(page.url()).origin}' --thread ${failing.mainTid} --at 1234 ${failing.id}`);
});

test('opens at the end, and steps backwards', async (t) => {
  const page = await open(t);
  await cursorAt(page, last);
  assert.match(await ownFrame(page), /test_invoice_is_due_after_90_days\s+calendar_test.c:61/);

  await page.keyboard.press('ArrowDown');
  await page.getByText('The thread ends').waitFor();
  await page.keyboard.press('ArrowUp');
  await cursorAt(page, last - 1);

  await page.locator('.tl-stack .chosen .frame').click();
  await page.locator('.tl-stack li.chosen:first-child').waitFor();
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

const inShop = async (query) => (await daemon.api(`/v1/traces/${shop.id}/threads/main/search?${query}`)).matches.map(({ index }) => index);
const stackAt = (page, index) => page.locator('.tl-stack[aria-busy=false]').getByText(`Stack at #${index.toLocaleString('en-US')}`, { exact: true }).waitFor();
const sourceLine = (page, number) => page.locator(`.tl-code [data-line="${number}"]`);
const lineIs = (page, number) => sourceLine(page, number).and(page.locator('[data-mark=current]')).waitFor();

test('the source has counts, a click goes to a run of a line, and arrows step by line', async (t) => {
  const page = await openShop(t, '?at=-1');
  await page.getByText('No source here').waitFor();
  await page.keyboard.press('ArrowUp');
  await page.locator('.tl-code [data-mark=current]').waitFor();
  assert.equal(await sourceLine(page, 4).locator('.listing-gutter').innerText(), '20,000');

  const [first, second] = await inShop('line=shop.c:7');
  await sourceLine(page, 7).click();
  await stackAt(page, second);
  await sourceLine(page, 7).click({ modifiers: ['Shift'] });
  await stackAt(page, first);
  await page.getByRole('button', { name: 'Previous run of this line' }).click();
  await page.getByText('shop.c:7 has no earlier run').waitFor();
  // Over fflush(), whether or not the C library has lines.
  await page.keyboard.press('ArrowDown');
  await lineIs(page, 8);
  await sourceLine(page, 7).click();
  await stackAt(page, second);
  await page.keyboard.press('c');
  await page.keyboard.press('ArrowDown');
  await cursorAt(page, second + 1);
});

test('a click on the frame that holds an inlined one stays in it, and other code folds', async (t) => {
  const [at] = await inShop('function=apply_fee');
  const page = await openShop(t, `?at=${at}`);
  await lineIs(page, 9);
  await page.locator('.tl-stack .frame', { hasText: 'book' }).click();
  await lineIs(page, 11);
  await stackAt(page, at);
  assert.match(await ownFrame(page), /^book/);
  await page.locator('.tl-stack .frame', { hasText: /^main/ }).click();
  await lineIs(page, 20);

  const start = page.locator('.tl-stack .frame', { hasText: /^_start/ });
  assert.ok(await start.isHidden());
  await page.getByRole('button', { name: /^_start and \d more/ }).click();
  await start.waitFor();
});

test('a line of the output leads to its write, in whichever thread', async (t) => {
  const { pieces } = await daemon.api(`/v1/traces/${shop.id}/output`);
  const page = await openShop(t, '?at=0');
  const output = page.getByRole('region', { name: 'Output' });
  await output.getByRole('link', { name: 'turn <b>2</b>', exact: true }).click();
  await stackAt(page, pieces.at(-1).index);
  assert.equal(await output.locator('[data-mark=current]').innerText(), 'turn <b>2</b>');
  await lineIs(page, 7);
  await output.getByRole('link', { name: 'from the worker' }).click();
  await page.locator('.tl-stack .chosen', { hasText: 'worker.c:3' }).waitFor();
  await page.locator('.tl-stack .frame', { hasText: /^work/ }).click();
  await lineIs(page, 2004);
});

test('calls narrower than a pixel show as activity', async (t) => {
  const [entry] = await inShop('function=count_up');
  const { depth, frames: [{ leftAt }] } = await daemon.api(`/v1/traces/${shop.id}/threads/main/stack?at=${entry}`);
  const page = await openShop(t, `?at=${entry}&from=${entry}&to=${leftAt}`, { reducedMotion: 'reduce' });
  const y = 20 + 18 * (depth + 0.5);
  await page.waitForFunction((y) => {
    const pen = globalThis.document.querySelector('.tl-chart[aria-busy=false] canvas')?.getContext('2d');
    const isFull = (row) => pen.getImageData(100, row, 500, 1).data.every((value, at) => at % 4 < 3 || value);
    return pen && isFull(y) && !isFull(y + 18);
  }, y);
  await page.locator('.tl-chart canvas').hover({ position: { x: 300, y } });
  await page.getByRole('tooltip').getByText('narrower than a pixel').waitFor();
});

test('without symbols, a function has one name, which Find takes, and Line stays put', async (t) => {
  const bare = await recordShop(daemon, { flags: ['-s'] });
  const { functions: [{ offset }] } = await daemon.api(`/v1/traces/${bare.id}/profile?sort=calls&limit=1`);
  const name = `shop+${offset}`;
  const page = await daemon.open(t, `#/traces/${bare.id}?find=${encodeURIComponent(name)}`, { reducedMotion: 'reduce' });
  await page.locator('.tl-stack li:first-child').getByText(name, { exact: true }).waitFor();
  assert.equal(await page.locator('[aria-selected=true] .tl-function').innerText(), name);
  await page.waitForURL(/to=/);
  const query = queryOf(page.url());
  const [at, from, to] = ['at', 'from', 'to'].map((key) => Number(query.get(key)));
  const { depth } = await daemon.api(`/v1/traces/${bare.id}/threads/main/stack?at=${at}`);
  const chart = page.locator('.tl-chart[aria-busy=false] canvas');
  await chart.hover({ position: { x: (await chart.boundingBox()).width * (at + 1 - from) / (to - from), y: 20 + 18 * (depth - 0.5) } });
  assert.equal(await page.getByRole('tooltip').locator('strong').innerText(), name);

  // A C library with debug information would have the next line.
  await page.route('**/step?*', (route) => route.continue({ url: route.request().url().replace('by=line', 'by=own-line') }));
  await page.keyboard.press('l');
  await page.getByText('No source line runs after this').waitFor();
  await cursorAt(page, at);
});

test('the thread picker keeps the focus, and a phone shows one pane at a time', async (t) => {
  const page = await openShop(t, '?at=0', { viewport: { width: 390, height: 800 } });
  const picker = page.getByRole('combobox', { name: 'Thread' });
  await picker.focus();
  await page.keyboard.press('ArrowDown');
  await page.waitForURL((url) => queryOf(url).get('tid') !== String(shop.mainTid));
  await page.keyboard.press('ArrowUp');
  await page.waitForURL((url) => queryOf(url).get('tid') === String(shop.mainTid));
  await assertNoOverlap(page);
  await page.getByRole('button', { name: 'Output' }).click();
  await page.getByRole('link', { name: 'from the worker' }).waitFor();
  assert.ok(await page.locator('.tl-stack').isHidden());
  await page.setViewportSize({ width: 900, height: 800 });
  for (const pane of ['.tl-code', '.tl-stack', '.tl-output']) await page.locator(pane).waitFor();
  await assertNoOverlap(page);
});
