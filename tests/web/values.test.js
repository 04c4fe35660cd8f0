// The values at a failure, from a trace that kept its memory.
import assert from 'node:assert/strict';
import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { test } from 'node:test';
import { BINARY, run, startDaemon } from './harness.js';

const PROGRAM = `
int store(int *where, const char *label)
{
	return *where = *label;
}

int main(void)
{
	return store((int *)0x1234, "<b>bold</b>");
}
`;

test('the explanation shows the faulting address and the arguments, as text', async (t) => {
  const daemon = await startDaemon();
  const cwd = daemon.scratch;
  await writeFile(join(cwd, 'store.c'), PROGRAM);
  await run('cc', ['-g', 'store.c', '-o', 'store'], { cwd });
  const { stderr } = await run(BINARY, ['record', '--push', daemon.url, '--keep-memory', '--', './store'], { cwd }).catch((ended) => ended);
  const page = await daemon.open(t, stderr.match(/#\/traces\/\w+/)[0]);
  const values = page.getByLabel('Values at the failure');
  await values.waitFor();
  assert.match(await values.textContent(), /^Faulting address0x1234storewhere = 0x1234label = 0x\w+ "<b>bold<\/b>"$/);
  await page.getByText('with memory').waitFor();
});
