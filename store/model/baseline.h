// A baseline is a run to compare a trace with: another trace, whose command passed.
#pragma once

#include "store/model/record.h"

// The tags that the choice goes by. Only a pull request's run has a target.
#define TD_TAG_BRANCH "branch"
#define TD_TAG_TARGET_BRANCH "target-branch"
#define TD_TAG_DEFAULT_BRANCH "default-branch"
// The rounds of one `record --repeat`.
#define TD_TAG_SERIES "repeat-series"

#define TD_MAX_CHOSEN_BASELINES 3

// Whether a run with these tags is one of the default branch, and not of a pull request.
bool td_tags_name_default_branch(const struct td_tag *tags, size_t count);

// A test that is about to run, or has just passed. Its name may be NULL.
struct td_test_run {
	const char *name;
	const struct td_tag *tags;
	size_t tag_count;
	const struct td_recording *recording; // only the command and its directory
};

// What it shares with the trace, from the most telling to the least.
enum td_likeness { TD_SAME_NAME_AND_COMMAND, TD_SAME_NAME, TD_SAME_COMMAND, TD_LIKENESS_COUNT };

struct td_baseline {
	const struct td_trace_record *trace;
	enum td_likeness likeness;
	bool is_chosen; // an explanation goes by it; these come first
};

struct td_baseline_filter {
	uint64_t limit;
	bool admits_indexing; // and not only those that are ready
};

// It borrows the baseline for the call. An error ends the list.
typedef struct td_error *td_baseline_visitor(void *context, const struct td_baseline *baseline);
