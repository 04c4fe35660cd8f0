// Sorts the runs that pass a filter by signature and by command, in one pass over their shelves.
// What costs more, the search for flakiness, waits until a group is asked about.
#pragma once

#include "base/map.h"
#include "store/catalog/outcomes.h"
#include "store/model/failure_group.h"

// Chains run through a tally's lists by position, and end with TD_NONE.

// A trace in a group.
struct td_occurrence {
	int64_t trace;
	uint64_t commit;
	uint32_t branch, day;
	uint32_t command; // its position
	uint32_t older;	  // the group's next
	uint32_t next_of_command;
	char mark;     // an enum td_run_mark
	bool is_flaky; // once its command is judged
};

struct td_tally_group {
	uint64_t signature;
	uint64_t rank; // falls along the list, and holds until the failure is seen again
	uint32_t newest, oldest;
};

// The runs of one name and command.
struct td_tally_command {
	int64_t last_pass; // a trace, or 0
	uint32_t passes_by_day[TD_HISTORY_DAYS];
	uint32_t first_occurrence, first_commit;
	bool has_flaked, is_judged, has_flaky_failure;
};

struct td_passed_commit {
	uint64_t commit;
	uint32_t next_of_command;
};

// Set `first_day`, and zero the rest.
struct td_run_tally {
	uint32_t first_day;		      // of the history
	TD_VEC(struct td_tally_group) groups; // the last seen first
	TD_VEC(struct td_occurrence) occurrences;
	TD_VEC(struct td_tally_command) commands;
	TD_VEC(struct td_passed_commit) passed_commits;
	struct td_map group_of_signature, command_of_key;
};

// Of the filter, this goes by the tags alone.
void td_tally_take(struct td_tx *tx, const struct td_group_filter *filter,
		   struct td_run_tally *tally);
void td_tally_deinit(struct td_run_tally *tally);

bool td_tally_is_flaky(struct td_tx *tx, struct td_run_tally *tally,
		       const struct td_tally_group *group);
// Whether the group is of passing reruns, and another shows the failure that they followed.
bool td_tally_is_redundant(struct td_tx *tx, struct td_run_tally *tally,
			   const struct td_tally_group *group);
