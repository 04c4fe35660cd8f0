// What went wrong in a run, and where in the user's own code. A run that passed has no failures.
#pragma once

#include "trace/replay/outcome/moment.h"
#include "trace/replay/outcome/tests.h"

#define TD_MAX_FAILURES 50

// "check", "crash", "exception", "panic", "sanitizer", "hang" or "exit".
const char *td_failure_kind_name(enum td_failure_kind kind);

enum td_related_role { TD_RELATED_FREE, TD_RELATED_ALLOCATION, TD_RELATED_RACE };

// "free", "allocation" or "race".
const char *td_related_role_name(enum td_related_role role);

// An earlier event that is part of a failure, as the free is of a use after free.
struct td_related {
	enum td_related_role role;
	struct td_moment at;
};

struct td_failure {
	enum td_failure_kind kind;
	uint32_t test; // a position in the tests' list, or TD_NONE
	char *message; // never NULL; may have several lines, and is the program's own text
	struct td_moment at;
	TD_VEC(struct td_related) related;
	bool is_inferred; // from the paths of an unknown harness, not from a known call or a signal
};

void td_failure_deinit(struct td_failure *failure);

// All zeroes is an empty one.
struct td_failures {
	TD_VEC(struct td_failure)
	list; // the first TD_MAX_FAILURES, in the order in which they happened
	uint64_t total;
};

// Fills an empty `failures`, and marks the tests that failed. `baselines` are passing runs of the
// same command, of any build; there may be none. Call td_failures_deinit() even after a failure.
TD_MUST_USE struct td_error *td_failures_find(struct td_trace *trace, struct td_tests *tests,
					      struct td_trace *const *baselines,
					      size_t baseline_count, struct td_failures *failures);
void td_failures_deinit(struct td_failures *failures);
