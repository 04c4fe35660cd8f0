// The views of a trace that lost its start.
import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { test } from 'node:test';
import { BINARY, run, startDaemon } from './harness.js';

const daemon = await startDaemon();
const program = join(daemon.scratch, 'early');
await writeFile(`${program}.c`, `volatile int sink;
void early(void) { sink = 1; }
int main(void) {
  early();
  for (int i = 0; i < 30000; i++) if (i % 3) sink++;
}
`);
await run('gcc', ['-g', '-o', program, `${program}.c`]);

async function record(size) {
  const folder = join(daemon.scratch, size);
  await run(BINARY, ['record', '--backend', 'emulator', '--psb-period', '256', '--buffer-size', size, '-o', folder, '--', program]);
  return daemon.push(folder);
}

const whole = await record('4M');
const end = await record('4K');

test('the list, Compare and Profile say what was not kept', async (t) => {
  const page = await daemon.open(t, '#/?function=early');
  await page.getByText('not listed if the function is not in what was kept').waitFor();
  await page.goto(`${daemon.url}/#/traces/${whole.id}/compare?against=${end.id}`);
  await page.getByRole('region', { name: 'not in what was kept of the other' }).getByText('early', { exact: true }).waitFor();
  await page.goto(`${daemon.url}/#/traces/${end.id}/profile`);
  await page.locator('.toolbar', { hasText: 'the trace lost its start' }).waitFor();
});

test('so do a step and a search in the timeline', async (t) => {
  const page = await daemon.open(t, `#/traces/${end.id}?at=0`);
  await page.getByRole('button', { name: 'Step back one instruction' }).click();
  await page.getByText('What was kept begins before that step would.').waitFor();
  await page.getByRole('searchbox', { name: 'Find' }).fill('early');
  await page.keyboard.press('Enter');
  await page.getByText('"early" is not in what was kept').waitFor();
});
