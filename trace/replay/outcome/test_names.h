// What the tests of a run are called.
#pragma once

#include "trace/replay/harness/survey.h"
#include "trace/replay/outcome/tests.h"

// A test's name by its function, whose code has the instruction at `index`. The caller frees it.
TD_MUST_USE struct td_error *td_test_name_make(const struct td_framework *framework,
					       const char *function,
					       const struct td_replay_thread *thread,
					       uint64_t index, char **ret);

// Gives the tests, which are in order, the names that the output announced, and their keys.
TD_MUST_USE struct td_error *td_test_names_finish(struct td_trace *trace, struct td_tests *tests);
