// The search for failures: each source of evidence adds clues, of which failures.c makes failures.
#pragma once

#include "trace/replay/harness/console.h"
#include "trace/replay/harness/lookout.h"
#include "trace/replay/harness/sites.h"
#include "trace/replay/outcome/failures.h"

// No source adds more.
#define TD_MAX_CLUES 10000
#define TD_CLUE_PATTERN_BYTES 96

struct td_clue {
	const struct td_replay_thread *thread; // the survey's
	uint64_t index;
	struct td_rule rule; // what it means
	uint32_t test;	     // or TD_NONE
	uint64_t tsc;	     // or 0
	bool is_inferred;
	// Of an unknown harness.
	const struct td_site *site;	  // the inquiry's, or NULL
	bool may_be_in_helper;		  // the check may be at a caller
	char says[TD_CLUE_PATTERN_BYTES]; // in place of the rule's, unless it is empty
};

struct td_inquiry {
	struct td_survey survey;
	struct td_console console;
	struct td_tests *tests;
	struct td_sites sites;
	bool has_hung;
	struct td_map death_tests;   // pids
	struct td_map caller_counts; // by the hash of a function's name
	TD_VEC(struct td_clue) clues;
};

// Calls that td_rules knows.
TD_MUST_USE struct td_error *td_clues_add_reports(struct td_inquiry *inquiry);
// Processes that did not exit, unless a clue says why.
TD_MUST_USE struct td_error *td_clues_add_deaths(struct td_inquiry *inquiry);
// The end of the program that most likely gave the run its status.
TD_MUST_USE struct td_error *td_clues_add_exit(struct td_inquiry *inquiry);
// Failed checks of an unknown harness. Weak evidence counts only if `is_last_resort`.
TD_MUST_USE struct td_error *td_clues_add_inferred(struct td_inquiry *inquiry,
						   struct td_trace *const *baselines,
						   size_t baseline_count, bool is_last_resort);

// Moves the moment of an inferred clue out of the functions that check and report.
TD_MUST_USE struct td_error *td_clue_leave_helpers(struct td_inquiry *inquiry,
						   const struct td_site *site,
						   struct td_moment *moment);
// Reads the stacks of a sanitizer's report, which begins at a line of the console. They give
// the related events, and the place of a leak.
TD_MUST_USE struct td_error *td_clue_read_report(struct td_inquiry *inquiry, size_t line,
						 struct td_failure *failure);

// Drops the clues of what was meant to happen, and adds those of tests that only the output fails.
TD_MUST_USE struct td_error *td_clues_follow_listings(struct td_inquiry *inquiry);
// Fills a zeroed failure, but for its message. Call td_failure_deinit() even after an error.
TD_MUST_USE struct td_error *td_clue_place(struct td_inquiry *inquiry, const struct td_clue *clue,
					   struct td_failure *failure);
// Gives it its message, unless the rule needs one from the output and there is none.
TD_MUST_USE struct td_error *td_clue_describe(struct td_inquiry *inquiry,
					      const struct td_clue *clue,
					      struct td_failure *failure);
