// Harnesses that nobody knows. The first argument picks one, and BUG in the environment breaks it.
#include <assert.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define APART __attribute__((noinline))

static int failures, bug;

APART static int twice(int n) { return 2 * n + (bug && n == 7); }

#define EXPECT(x) ((x) ? 0 : printf("not ok: %s\n", #x))

APART static int with_macro(void) {
	puts("testing failure modes");
	for (int i = 0; i < 100; i++)
		EXPECT(twice(i) == 2 * i); // macro
	printf("%d failed\n", bug);
	return bug;
}

APART static void same(const char *name, int got, int wanted) {
	if (got != wanted)
		fputs("[fail] ", stdout), failures++;
	puts(name);
}

APART static void small(void) { same("a failed parse", twice(1), 2); }
APART static void large(void) {
	same("seven", twice(7), 14); // helper
}
APART static void negative(void) { same("minus one", twice(-1), -2); }
void (*tests[])(void) = { small, large, negative, NULL };

APART static int with_loop(void) {
	for (int i = 0; tests[i]; i++)
		tests[i]();
	return failures;
}

APART static void judge(int is_right, const char *name) {
	if (!is_right)
		fprintf(stderr, "FAILED: %s\n", name), failures++;
}
APART static void yes(int is_so, const char *name) { judge(is_so, name), fflush(stderr); }
APART static void equal(int a, int b, const char *name) { judge(a == b, name), fflush(stderr); }
APART static void sum_up(void) {
	printf("%d failed\n", failures);
	if (failures)
		fputs("FAIL\n", stderr);
}

APART static int with_relay(void) {
	yes(twice(1) > 0, "sign");
	equal(twice(6), 12, "six");
	equal(twice(7), 14, "seven"); // relay
	sum_up();
	return failures;
}

APART static void tell(int is_right, int n) { printf("%s %d\n", is_right ? "ok" : "FAIL", n); }

APART static int with_choice(void) {
	tell(twice(6) == 12, 1);
	tell(twice(7) == 14, 2); // choice
	tell(twice(8) == 16, 3);
	return bug;
}

APART static int with_counter(void) {
	if (twice(7) != 14)
		failures++; // counter
	twice(failures);
	return failures;
}

static inline void compare(const char *file, int line, int got, int wanted) {
	if (got != wanted) {
		printf("%s:%d: comparison failed\n", file, line);
		abort();
	}
}

static void test_small(void) { compare(__FILE__, __LINE__, twice(1), 2); }
static void test_large(void) {
	compare(__FILE__, __LINE__, twice(7), 14); // abort
}

APART static int with_abort(void) {
	test_small();
	test_large();
	return 0;
}

APART static int with_child(void) {
	if (!fork())
		abort();
	wait(NULL);
	assert(twice(7) == 14); // assert
	return 0;
}

APART static int with_status(void) {
	if (twice(7) != 14)
		exit(3); // status
	return 0;
}

APART static int with_fault(void) {
	return strlen(twice(7) == 14 ? getenv("PATH") : getenv("")) == 0; // fault
}

int main(int argc, char **argv) {
	bug = !!getenv("BUG");
	return !strcmp(argv[1], "macro") ? with_macro() : !strcmp(argv[1], "helper") ? with_loop() :
	       !strcmp(argv[1], "choice") ? with_choice() : !strcmp(argv[1], "counter") ? with_counter() :
	       !strcmp(argv[1], "assert") ? with_child() : !strcmp(argv[1], "status") ? with_status() :
	       !strcmp(argv[1], "abort") ? with_abort() : !strcmp(argv[1], "relay") ? with_relay() :
	       with_fault();
}
