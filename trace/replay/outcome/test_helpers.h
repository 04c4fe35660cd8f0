// Gives tests the threads, child processes and goroutines that worked for them.
#pragma once

#include "trace/replay/harness/survey.h"
#include "trace/replay/outcome/tests.h"

// Appends to the ranges of each test. `tests->ranges` has those so far, and is left as it is.
TD_MUST_USE struct td_error *td_test_helpers_add(struct td_survey *survey, struct td_tests *tests);

// The only test that was running, in any other thread, at the time of an instruction; or TD_NONE.
TD_MUST_USE struct td_error *td_tests_meanwhile(const struct td_tests *tests,
						const struct td_replay_thread *thread,
						uint64_t index, uint32_t *ret);
