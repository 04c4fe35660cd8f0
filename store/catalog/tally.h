// Sorts the runs that pass a filter by signature and by command, in one pass over their shelves.
#pragma once

#include "base/map.h"
#include "store/catalog/outcomes.h"
#include "store/model/failure_group.h"

// Positions in a tally's lists are TD_NONE where there is none.

// A trace in a group.
struct td_occurrence {
	int64_t trace;
	struct td_run run;
	uint32_t older; // the group's next
};

struct td_tally_group {
	uint64_t signature;
	uint64_t rank; // falls along the list, and holds until the failure is seen again
	uint32_t newest, oldest;
	bool is_flaky;
};

// The passing runs of a command.
struct td_passes {
	int64_t newest_trace;
	uint32_t by_day[TD_HISTORY_DAYS];
	bool has_flaked;
	bool has_flaky_group; // which accounts for that
};

// Set `first_day`, and zero the rest.
struct td_tally {
	uint32_t first_day;		      // of the history
	TD_VEC(struct td_tally_group) groups; // the last seen first
	TD_VEC(struct td_occurrence) occurrences;
	TD_VEC(struct td_passes) passes;
	struct td_map group_of_signature, passes_of_command;
	TD_VEC(uint64_t) passed_commits; // a key for a command on a commit
};

// Of the filter, this goes by the tags alone.
void td_tally_take(struct td_tx *tx, const struct td_group_filter *filter, struct td_tally *tally);
void td_tally_deinit(struct td_tally *tally);

// NULL if the command never passed.
struct td_passes *td_tally_passes(const struct td_tally *tally, uint64_t command);

// Whether the group is of passing reruns, and another shows the failure that they followed.
bool td_tally_is_redundant(const struct td_tally *tally, const struct td_tally_group *group);
