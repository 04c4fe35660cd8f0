// Which events are wanted: by CPU, task, type and function.
#pragma once

#include "trace/kernel/flight/merge.h"
#include "trace/kernel/text/printer.h"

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
	// Sets, each empty for all: the pids that have a wanted name, and where functions begin.
	struct td_map named_tasks, functions;
};

// From now on, only the types that td_event_filter_allow() names pass.
TD_MUST_USE struct td_error *td_event_filter_choose_types(struct td_event_filter *filter);
// As for trace-cmd's -e: SYSTEM:NAME, or either alone, with the shell's wildcards. A slash, as in
// tracefs's folders, may stand for the colon. `*ret_known` tells whether any type matched.
TD_MUST_USE struct td_error *td_event_filter_allow(struct td_event_filter *filter,
						   const struct td_flight *flight,
						   const char *pattern, bool *ret_known);
// Likewise, by a task's saved name. The idle tasks are "<idle>" and "swapper".
TD_MUST_USE struct td_error *td_event_filter_allow_task(struct td_event_filter *filter,
							struct td_printer *printer,
							const char *pattern, bool *ret_known);
// Likewise, by a function's name, with or without the compiler's suffix, such as ".isra.0".
TD_MUST_USE struct td_error *td_event_filter_allow_function(struct td_event_filter *filter,
							    struct td_printer *printer,
							    const char *pattern, bool *ret_known);
void td_event_filter_deinit(struct td_event_filter *filter);

// Whether the event passes. The function tracers, probes and trace_printk() name a function.
TD_MUST_USE struct td_error *td_event_filter_test(const struct td_event_filter *filter,
						  struct td_printer *printer,
						  const struct td_event *event, bool *ret);

// Bytes that differ for filters that differ.
void td_event_filter_write_key(const struct td_event_filter *filter, struct td_writer *out);

// Whether anything but CPUs is left out.
static inline bool td_event_filter_thins(const struct td_event_filter *filter)
{
	return filter->types || filter->pids.ranges.count || filter->named_tasks.count ||
	       filter->functions.count;
}

static inline bool td_number_list_has(const struct td_number_list *list, uint64_t number)
{
	td_vec_each (range, &list->ranges)
		if (range->first <= number && number <= range->last)
			return true;
	return !list->ranges.count;
}

// All but `functions`, for which the event must be read.
static inline bool td_event_filter_passes(const struct td_event_filter *filter, uint32_t cpu,
					  int32_t pid, uint16_t type)
{
	return (!filter->types || filter->types[type]) && td_number_list_has(&filter->cpus, cpu) &&
	       td_number_list_has(&filter->pids, (uint32_t)pid) &&
	       (!filter->named_tasks.count ||
		td_map_get(&filter->named_tasks, (uint32_t)pid) != TD_NONE);
}
