// The tests of an unknown harness that the compiler inlined into their caller.
#pragma once

#include "trace/replay/harness/lookout.h"

struct td_inlined_test {
	struct td_stint stint; // its thread is the survey's
	const char *function;  // lives as long as the trace
};

// A TD_VEC.
struct td_inlined_tests {
	struct td_inlined_test *items;
	size_t count, capacity;
};

// Appends them by thread and start. See td_may_be_test() for `is_lenient`.
TD_MUST_USE struct td_error *td_inlined_tests_find(struct td_survey *survey, bool is_lenient,
						   struct td_inlined_tests *tests);
