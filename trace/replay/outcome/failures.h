// What went wrong in a run, and where in the user's own code. A run that passed has no failures.
#pragma once

#include "trace/replay/outcome/tests.h"
#include "trace/replay/stack/backtrace.h"

#define TD_MAX_FAILURES 50
#define TD_MAX_FAILURE_FRAMES 100

enum td_failure_kind {
	TD_FAILURE_CHECK,
	TD_FAILURE_CRASH,
	TD_FAILURE_EXCEPTION,
	TD_FAILURE_PANIC,
	TD_FAILURE_SANITIZER,
	TD_FAILURE_HANG,
	TD_FAILURE_EXIT, // nothing is known but the status
};

// "check", "crash", "exception", "panic", "sanitizer", "hang" or "exit".
const char *td_failure_kind_name(enum td_failure_kind kind);

// An instruction, and how the thread came to it.
struct td_moment {
	struct td_replay_thread thread;
	// Where own code last ran: for a check, its call of the framework. `stack.at` may be later.
	uint64_t index;
	struct td_backtrace stack;
	size_t frame; // the one in `stack` at which to show it; see td_moment_frame()
};

// The innermost own frame that is no helper of the check, or else the innermost. NULL without any.
static inline const struct td_backtrace_frame *td_moment_frame(const struct td_moment *moment)
{
	return moment->frame < moment->stack.frames.count ?
		       &moment->stack.frames.items[moment->frame] :
		       NULL;
}

// Fills a zeroed `moment`. Free its `stack` even after a failure.
TD_MUST_USE struct td_error *td_moment_read(const struct td_replay_thread *thread, uint64_t index,
					    struct td_moment *moment);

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
