// Starts the real daemon and Chromium for a file of tests.
import assert from 'node:assert/strict';
import { execFile, execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { after } from 'node:test';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { chromium } from 'playwright-core';

export const ROOT = fileURLToPath(new URL('../..', import.meta.url));
export const BINARY = process.env.TRACEDEPOT_TEST_BINARY ?? join(ROOT, 'build/tracedepot');
export const run = promisify(execFile);

const PATIENCE_MS = 30_000;

const cleanups = [];
after(async () => {
  const failures = [];
  for (const cleanup of cleanups.reverse()) await cleanup().catch((error) => failures.push(error));
  assert.ifError(failures[0]);
});

let launching;
function browser() {
  if (!launching) {
    const executablePath = execFileSync('sh', ['-c', 'command -v chromium'], { encoding: 'utf8' }).trim();
    launching = chromium.launch({ executablePath, args: ['--disable-gpu', '--disable-software-rasterizer'] });
    cleanups.push(async () => (await launching).close());
  }
  return launching;
}

class Daemon {
  /** `scratch` is a folder for the tests' files, removed at the end. */
  constructor(url, scratch) {
    Object.assign(this, { url, scratch, data: join(scratch, 'data') });
  }

  /** Asks the API for JSON. `options` are those of fetch(). */
  async api(path, options) {
    const response = await fetch(this.url + path, options);
    assert.ok(response.ok, `${path}: ${await response.clone().text()}`);
    return response.status === 204 ? null : response.json();
  }

  /** Pushes a file or a folder, and gives the trace once it is indexed. */
  async push(path, ...options) {
    const { stdout } = await run(BINARY, ['push', path, '--server', this.url, ...options]);
    return this.api(`${new URL(stdout.trim()).pathname}?wait=true`);
  }

  /** Records examples/calendar_test.c, and gives its two traces. */
  async recordExample() {
    await run(join(ROOT, 'examples/record'), [this.url, BINARY]);
    const tagged = async (result) => (await this.api(`/v1/traces?tag=example:calendar&tag=result:${result}`)).traces[0];
    return { passing: await tagged('passed'), failing: await tagged('failed') };
  }

  /**
   * Opens `hash` in a fresh browser profile, for the test `t`. That fails on an exception, a console
   * error, a violation of the policy, or a refusal whose status is not among `refusals`.
   */
  async open(t, hash = '#/', { refusals = [], ...options } = {}) {
    const context = await (await browser()).newContext({ viewport: { width: 1366, height: 768 }, ...options });
    context.setDefaultTimeout(PATIENCE_MS);
    const complaints = [];
    context.on('weberror', (error) => complaints.push(error.error().stack));
    context.on('console', (message) => {
      const status = Number(message.text().match(/responded with a status of (\d+)/)?.[1]);
      if (message.type() === 'error' && !refusals.includes(status)) complaints.push(`${message.text()} ${message.location().url}`);
    });
    t.after(async () => {
      await context.close();
      assert.deepEqual(complaints, []);
    });
    const page = await context.newPage();
    await page.goto(`${this.url}/${hash}`);
    return page;
  }
}

/** A daemon with an empty repository, which stops after the file's last test. */
export async function startDaemon(...options) {
  const scratch = await mkdtemp(join(tmpdir(), 'tracedepot-web-'));
  const child = spawn(BINARY, ['serve', '--data', join(scratch, 'data'), '--listen', '127.0.0.1:0', ...options]);
  const closed = once(child, 'close');
  let log = '';
  child.stderr.on('data', (data) => { log += data; });
  cleanups.push(async () => {
    child.kill();
    const [status] = await closed;
    await rm(scratch, { recursive: true });
    assert.equal(status, 0, log);
  });
  const [line] = await Promise.race([once(createInterface(child.stdout), 'line'), closed.then(() => assert.fail(log))]);
  return new Daemon(line.split(' ').at(-1), scratch);
}
