// The events that pass a filter, in order. Any of them is reached without reading those before it,
// once a filter by function has read them all.
#pragma once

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

// Set `kernel`, `instance` and `filter` first, and seek afterwards. Release it even after a
// failure.
TD_MUST_USE struct td_error *td_selection_begin(struct td_selection *selection);
void td_selection_deinit(struct td_selection *selection);

// Drops the events from the first at or after `time`. Seek afterwards.
TD_MUST_USE struct td_error *td_selection_end_at(struct td_selection *selection, uint64_t time);

// A negative `start` counts from the end.
TD_MUST_USE struct td_error *td_selection_seek(struct td_selection *selection, int64_t start);
// Goes to the first event at or after `time`.
TD_MUST_USE struct td_error *td_selection_seek_time(struct td_selection *selection, uint64_t time);
// Goes to the first event at or after `position` among all of the instance's.
TD_MUST_USE struct td_error *td_selection_seek_position(struct td_selection *selection,
							uint64_t position);

// Gives NULL at the end. The event lasts until the next call.
TD_MUST_USE struct td_error *td_selection_next(struct td_selection *selection,
					       const struct td_event **ret);
