// A small program with what the timeline and the profile must cope with, and a check of their layout.
import assert from 'node:assert/strict';
import { mkdtemp, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { BINARY, run } from './harness.js';

// Tests name these lines by their numbers.
const FILES = {
  'shop.c': `#include <pthread.h>
#include <stdio.h>
volatile int sink; void *work(void *);
__attribute__((noipa)) void tick(void) { sink++; }
__attribute__((noipa)) static void helper(int turn) {
  printf("\\033[1mturn\\033[0m <b>%d</b>\\n", turn);
  fflush(stdout);
}
static inline void apply_fee(void) { sink *= 3; }
__attribute__((noipa)) void book(void) {
  apply_fee();
}
__attribute__((noipa)) void count_up(void) { for (int i = 0; i < 20000; i++) tick(); }
int main(void) {
  pthread_t thread;
  pthread_create(&thread, NULL, work, NULL);
  pthread_join(thread, NULL);
  helper(1);
  helper(2);
  book();
  count_up();
  return 0;
}
`,
  'worker.c': `#include <stdio.h>
// work() is so far down that the source pane has to scroll to it.
__attribute__((noipa)) static void helper(void) { fputs("from the worker\\n", stderr); }
${'\n'.repeat(2000)}void *work(void *nothing) { helper(); return nothing; }
`,
};

/** Builds it with `flags`, records it with `options`, and gives the trace. */
export async function recordShop(daemon, { flags = ['-g'], options = [] } = {}) {
  const cwd = await mkdtemp(join(daemon.scratch, 'shop-'));
  for (const [name, text] of Object.entries(FILES)) await writeFile(join(cwd, name), text);
  await run('gcc', ['-O1', '-pthread', ...flags, '-o', 'shop', ...Object.keys(FILES)], { cwd });
  await run(BINARY, ['record', '--backend', 'translator', '--source-root', '.', ...options, '-o', 'trace', '--', './shop'], { cwd });
  return daemon.push(join(cwd, 'trace'));
}

/** The view's controls lie within the window, and none over another. */
export async function assertNoOverlap(page) {
  const boxes = await page.locator('.view :is(.toolbar, .tl-bar, .tl-tabs) :is(button, input, select):visible')
    .evaluateAll((controls) => controls.map((control) => ({ ...control.getBoundingClientRect().toJSON(), name: control.ariaLabel ?? control.textContent })));
  assert.ok(boxes.length > 5);
  for (const a of boxes) {
    assert.ok(a.left >= 0 && a.right <= page.viewportSize().width, a.name);
    // Buttons in a group share their borders.
    const overlaps = (b) => b !== a && a.left + 2 < b.right && b.left + 2 < a.right && a.top < b.bottom && b.top < a.bottom;
    assert.equal(boxes.find(overlaps), undefined, a.name);
  }
}
