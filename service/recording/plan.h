// What the options of `record` ask for, apart from the destination.
#pragma once

#include "service/recording/project_options.h"

// It borrows from the arguments, and must not be moved.
struct td_record_plan {
	struct td_collect_config config; // points into the next three
	TD_VEC(char *) command;
	TD_VEC(struct td_thread_request) threads;
	struct td_inheritance inheritance;
	struct td_project_options project;
	uint64_t timeout_ms, grace_ms;

	uint64_t repeats; // the most rounds, or 0 without --repeat
	bool reruns;
	// With --after, a test runner has made the first run.
	enum { TD_FIRST_TO_COME, TD_FIRST_PASSED, TD_FIRST_FAILED } first_run;
	bool is_for_failures; // other runs are not kept as a rule
	bool is_silent;	      // unless the command fails
	double passing_share; // the chance that a passing run is kept
	bool gives_baselines; // it also keeps one that the server wants
	bool expects_failure;
	bool skips[256]; // by exit status
};

// Deinitialise `plan` even on failure.
TD_MUST_USE struct td_error *td_record_plan_read(const struct td_arguments *arguments,
						 struct td_record_plan *plan);
void td_record_plan_deinit(struct td_record_plan *plan);

// Whether chance picks this passing run to be kept.
bool td_record_plan_draws_pass(const struct td_record_plan *plan);
