// Which events are wanted: by CPU, task and type.
#pragma once

#include "trace/kernel/flight/flight.h"

struct td_number_range {
	uint64_t first, last;
};

struct td_number_list {
	TD_VEC(struct td_number_range) ranges; // empty for all numbers
};

// All zeroes lets everything pass.
struct td_event_filter {
	struct td_number_list cpus, pids;
	bool *types; // by ID, or NULL for all
};

// From now on, only the types that td_event_filter_allow() names pass.
TD_MUST_USE struct td_error *td_event_filter_choose_types(struct td_event_filter *filter);
// As for trace-cmd's -e: SYSTEM:NAME, or either alone, with the shell's wildcards. A slash, as in
// tracefs's folders, may stand for the colon. `*ret_known` tells whether any type matched.
TD_MUST_USE struct td_error *td_event_filter_allow(struct td_event_filter *filter,
						   const struct td_flight *flight,
						   const char *pattern, bool *ret_known);
void td_event_filter_deinit(struct td_event_filter *filter);

static inline bool td_number_list_has(const struct td_number_list *list, uint64_t number)
{
	td_vec_each (range, &list->ranges)
		if (range->first <= number && number <= range->last)
			return true;
	return !list->ranges.count;
}

static inline bool td_event_filter_passes(const struct td_event_filter *filter, uint32_t cpu,
					  int32_t pid, uint16_t type)
{
	return (!filter->types || filter->types[type]) && td_number_list_has(&filter->cpus, cpu) &&
	       td_number_list_has(&filter->pids, (uint32_t)pid);
}
