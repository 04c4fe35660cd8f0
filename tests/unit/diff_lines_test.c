// The lines that only one run ran, beside several others.
#include "tests/unit/kit/check.h"
#include "trace/compare/diff.h"

#define LINES 4
#define EVERY_SET (1U << LINES)

// A set has a bit for each line. As between builds, the keys differ from pair to pair.
static void add_lines(struct td_diff_code *code, unsigned set, uint64_t first_key)
{
	for (uint32_t i = 0; i < LINES; i++) {
		if (!(set >> i & 1))
			continue;
		struct td_diff_line line = { .key = first_key + i, .file = "a.c", .line = i + 1 };
		assert_ok(td_vec_push(&code->lines, line));
		assert_ok(td_map_put(&code->line_by_key, line.key, 0));
	}
}

static void add_pair(struct td_diff *diff, unsigned here, unsigned there)
{
	struct td_diff_pair pair = { 0 };
	add_lines(&pair.here, here, diff->pairs.count + 1);
	add_lines(&pair.there, there, diff->pairs.count + 1);
	assert_ok(td_vec_push(&diff->pairs, pair));
}

// Checks too that the lines are in order, and each is there once.
static unsigned only_here(const struct td_diff *diff)
{
	TD_CLEANUP(td_diff_lines_deinit) struct td_diff_lines lines = { 0 };
	assert_ok(td_diff_only_here(diff, &lines));
	unsigned set = 0;
	td_vec_each (line, &lines.list) {
		unsigned bit = 1U << (line->line - 1);
		assert_true(bit > set);
		set |= bit;
	}
	return set;
}

static void a_line_that_any_other_run_ran_is_left_out(void **state)
{
	(void)state;
	for (unsigned here = 0; here < EVERY_SET; here++) {
		for (unsigned both = 0; both < EVERY_SET * EVERY_SET; both++) {
			unsigned first = both / EVERY_SET, second = both % EVERY_SET;
			TD_CLEANUP(td_diff_deinit) struct td_diff diff = { 0 };
			add_pair(&diff, here, first);
			add_pair(&diff, here, second);
			assert_int_equal(only_here(&diff), here & ~(first | second));
		}
	}
}

static void a_run_without_lines_changes_nothing(void **state)
{
	(void)state;
	TD_CLEANUP(td_diff_deinit) struct td_diff diff = { 0 };
	add_pair(&diff, 0, 0);
	add_pair(&diff, 0x7, 0x2);
	assert_int_equal(only_here(&diff), 0x5);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_line_that_any_other_run_ran_is_left_out),
		cmocka_unit_test(a_run_without_lines_changes_nothing),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
