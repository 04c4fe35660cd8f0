#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

static int setup(void **state) { return 0; }
static void passes(void **state) { assert_true(state); }
static void skips(void **state) { skip(); }

static void counts(void **state) {
	assert_int_equal(1 + 1, 3); // check counts: 0x2 != 0x3
}

static void crashes(void **state) {
	volatile int *volatile nowhere = 0;
	*nowhere = 0; // crash crashes: Segmentation fault
}

int main(void) {
	const struct CMUnitTest tests[] = { cmocka_unit_test_setup(passes, setup),
		cmocka_unit_test(skips), cmocka_unit_test(counts), cmocka_unit_test(crashes) };
	return cmocka_run_group_tests(tests, NULL, NULL);
}
