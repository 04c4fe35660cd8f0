// Which events a request wants: its parameters "cpu", "pid" and "name", each a list.
#pragma once

#include "base/json_get.h"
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

// Fails with TD_BAD_ARGUMENT. Release it even then.
TD_MUST_USE struct td_error *td_event_filter_init(struct td_event_filter *filter,
						  const struct td_flight *flight,
						  struct json_object *args);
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
