#include "trace/replay/outcome/tests.h"

struct td_error *td_tests_find(struct td_trace *trace, struct td_tests *tests)
{
	(void)trace, (void)tests;
	return NULL;
}

void td_tests_deinit(struct td_tests *tests)
{
	td_vec_each (test, &tests->list) {
		free(test->name);
		td_vec_free(&test->ranges);
	}
	td_vec_free(&tests->list);
	td_vec_free(&tests->ranges);
}

uint32_t td_tests_at(const struct td_tests *tests, uint32_t thread, uint64_t index)
{
	size_t low = 0, high = tests->ranges.count;
	while (low < high) {
		size_t middle = low + (high - low) / 2;
		const struct td_test_range *range = &tests->ranges.items[middle];
		if (range->thread.id == thread && range->start <= index && index < range->end)
			return range->test;
		if ((TD_COMPARE(range->thread.id, thread) ?: TD_COMPARE(range->start, index)) <= 0)
			low = middle + 1;
		else
			high = middle;
	}
	return TD_NONE;
}
