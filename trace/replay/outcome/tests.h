// Cuts a run into its tests: by the calls of a known framework, or else by the children of the
// harness's loop. It may find none.
#pragma once

#include "trace/replay/harness/frameworks.h"
#include "trace/replay/trace.h"

// Instructions of one thread, from `start` to before `end`.
struct td_test_range {
	struct td_replay_thread thread;
	uint64_t start, end;
	uint32_t test; // its position in the list
};

struct td_test {
	char *name;   // as its framework prints it where that is known, or else its function's
	uint64_t key; // equal for the same test in another run or build
	// The first is where it began. Others are of its goroutine, threads or child processes.
	TD_VEC(struct td_test_range) ranges;
	const struct td_framework *framework; // or NULL
	bool has_failed;		      // td_failures_find() sets it
};

// All zeroes is an empty one. No two ranges overlap: a subtest's are cut out of its parent's.
struct td_tests {
	TD_VEC(struct td_test) list;	     // in the order in which they began
	TD_VEC(struct td_test_range) ranges; // of all, by thread id and then by start
	const char *framework;		     // such as "GoogleTest"; NULL for an unknown harness
};

// Fills an empty `tests`. Call td_tests_deinit() even after a failure.
TD_MUST_USE struct td_error *td_tests_find(struct td_trace *trace, struct td_tests *tests);
void td_tests_deinit(struct td_tests *tests);

// The position of the test that ran an instruction, or TD_NONE. `thread` is an id in the index.
uint32_t td_tests_at(const struct td_tests *tests, uint32_t thread, uint64_t index);
// The range that holds that instruction, or else the thread's next one; NULL if there is none.
const struct td_test_range *td_tests_range_from(const struct td_tests *tests, uint32_t thread,
						uint64_t index);
