// One failure across runs and builds: the traces that have a signature.
#pragma once

#include "store/model/record.h"

#define TD_TAG_COMMIT "commit"
// The command failed, and passed when it was run again.
#define TD_TAG_FLAKY "flaky"

#define TD_GROUP_RECENT 10 // traces, commits and branches
#define TD_HISTORY_DAYS 30
#define TD_DAY_MS (INT64_C(24) * 60 * 60 * 1000)

// A trace, as far as a group shows it. All zeroes is none.
struct td_group_run {
	struct td_trace_id id;
	int64_t created_at_ms;
	char *name;
	char *commit, *branch; // or NULL
};

// The most recent of some, newest first.
struct td_group_runs {
	const struct td_group_run *items[TD_GROUP_RECENT];
	size_t count;
	uint64_t total;
};

struct td_failure_group {
	const struct td_finding *finding; // as it was last seen
	struct td_group_runs traces;
	struct td_group_runs commits, branches; // the last run of each
	const struct td_group_run *first;
	const struct td_group_run *last_pass; // of a command that has had the failure; or NULL
	bool is_flaky;
	// By day in UTC, up to today: its traces, and the passing runs of their commands.
	int64_t history_from_ms;
	uint32_t failed[TD_HISTORY_DAYS], passed[TD_HISTORY_DAYS];
};

struct td_group_filter {
	const struct td_tag *tags; // only traces that have them count, whether they passed or not
	size_t tag_count;
	uint64_t signature; // or 0 for any
	bool by_flakiness, is_flaky;
};

// It borrows the group for the call. An error ends the list.
typedef struct td_error *td_group_visitor(void *context, const struct td_failure_group *group);
