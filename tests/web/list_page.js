// What the tests of the list of traces share.
import { join } from 'node:path';
import { BINARY, run } from './harness.js';

/** Saves a trace as a folder and as an archive, to be uploaded again. */
export async function saveBundle(daemon, trace) {
  const folder = join(daemon.scratch, 'bundle');
  const archive = join(daemon.scratch, 'bundle.tar.gz');
  await run(BINARY, ['pull', trace.id, folder, '--server', daemon.url]);
  await run('tar', ['czf', archive, '-C', folder, '.']);
  return { folder, archive };
}

export const button = (scope, name) => scope.getByRole('button', { name, exact: true });
export const rowOf = (page, trace) => page.locator(`tr[data-id="${trace.id}"]`);

export function listed(page, traces) {
  return page.waitForFunction((ids) => String([...document.querySelectorAll('tbody tr')].map((row) => row.dataset.id)) === ids,
    String(traces.map(({ id }) => id)));
}
