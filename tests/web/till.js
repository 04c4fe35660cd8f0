// A small project with a library and a second thread, recorded before and after an edit that breaks it.
import { mkdir, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { BINARY, run } from './harness.js';

const library = (condition) => `// Prices are in cents. /* <b>Not</b> markup.
int discount(int total, int items)
{
\tif (${condition})
\t\treturn total / 10; /* "<script>" */
\treturn 0;
}
`;

const PROGRAM = String.raw`#define _GNU_SOURCE
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

int discount(int total, int items);

static int failures;
#define CHECK(x) do { if (!(x)) { failures++; printf("FAIL <i>%s:%d\n", __FILE__, __LINE__); } } while (0)

static void test_bulk(void)
{
	CHECK(discount(1000, 10) == 100);
}

static void test_baskets(void)
{
	for (int total = 100; total <= 300; total += 100)
		CHECK(discount(total, 10) > 0);
}

static void test_single(void)
{
	CHECK(discount(1000, 1) == 0);
}

static void *audit(void *unused)
{
	pthread_setname_np(pthread_self(), "auditor");
	if (discount(500, 10) == 0 && getenv("HANG"))
		pause();
	return unused;
}

int main(void)
{
	void (*tests[])(void) = { test_single, test_bulk, test_baskets };
	pthread_t auditor;
	pthread_create(&auditor, NULL, audit, NULL);
	pthread_join(auditor, NULL);
	for (int i = 0; i < 3; i++)
		tests[i]();
	return failures > 0;
}
`;

/** Gives a function that records the project. It passes with the condition `items >= 10`. */
export async function till(daemon) {
  const cwd = join(daemon.scratch, 'till');
  await mkdir(join(cwd, 'src'), { recursive: true });
  const build = async (condition) => {
    await writeFile(join(cwd, 'src/price.c'), library(condition));
    await run('cc', ['-g', '-shared', '-fPIC', 'src/price.c', '-o', 'libprice.so'], { cwd });
  };
  await build('items');
  await writeFile(join(cwd, 'till_test.c'), PROGRAM);
  await run('cc', ['-g', 'till_test.c', '-L.', '-lprice', '-pthread', `-Wl,-z,lazy,-rpath,${cwd}`, '-o', 'till_test'], { cwd });
  return async (condition, options = [], env = {}) => {
    await build(condition);
    const { stderr } = await run(BINARY, ['record', '--push', daemon.url, '--source-root', cwd, ...options, '--', './till_test'],
      { cwd, env: { PATH: process.env.PATH, ...env } }).catch((ended) => ended);
    const [link, id] = stderr.match(/http:\S+#\/traces\/(\w+)/) ?? [stderr];
    return { ...await daemon.api(`/v1/traces/${id ?? link}?wait=true`), link };
  };
}
