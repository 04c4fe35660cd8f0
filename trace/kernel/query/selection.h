// The events that a request's parameters select, in order. Any of them is reached without reading
// those before it.
#pragma once

#include "base/json_get.h"
#include "trace/kernel/flight/merge.h"
#include "trace/kernel/query/filter.h"
#include "trace/kernel/query/kernel.h"

// Consecutive events of the instance, of which some pass the filter.
struct td_selected_chunk {
	uint64_t number;
	uint64_t passed_before, passed;
	uint64_t latest_time;
};

// All zeroes is an empty one.
struct td_selection {
	struct td_kernel *kernel;
	const struct td_flight_instance *instance;
	uint64_t total;	   // that pass the filter
	uint64_t index;	   // of the next event, among those
	uint64_t position; // how many of all the instance's events there are up to here

	struct td_event_filter filter;
	struct td_merge merge; // for td_merge_peek_cpu()
	TD_VEC(struct td_selected_chunk) chunks;
	size_t chunk;
};

// Reads "instance", "cpu", "pid", "name" and "until", and goes to "start" or "time". Release it
// even after a failure.
TD_MUST_USE struct td_error *td_selection_init(struct td_selection *selection,
					       struct td_kernel *kernel, struct json_object *args);
void td_selection_deinit(struct td_selection *selection);

// Gives NULL at the end. The event lasts until the next call.
TD_MUST_USE struct td_error *td_selection_next(struct td_selection *selection,
					       const struct td_event **ret);
