// The events of an instance's CPUs as one series: by time, and at equal times by CPU, as in the
// kernel's `trace` file. It holds two pages for each CPU.
#pragma once

#include "trace/kernel/flight/flight.h"
#include "trace/kernel/flight/page.h"

struct td_event {
	uint64_t time;	      // in the units of the instance's clock, which are mostly nanoseconds
	uint64_t lost;	      // events of this CPU, just before this one; may be TD_LOST_UNKNOWN
	struct td_bytes data; // from common_type on; 8 bytes or more
	uint32_t cpu;
	int32_t pid;
	uint16_t type; // the ID in its format
};

// Where a CPU's next event is.
struct td_merge_mark {
	uint64_t page;
	uint64_t record; // how many come before it in the page
};

// All zeroes is an empty one.
struct td_merge {
	const struct td_flight *flight;
	const struct td_flight_instance *instance;
	struct td_time_correction correction;
	TD_VEC(struct td_lane) lanes;  // one for each of the instance's CPUs
	TD_VEC(struct td_lane *) heap; // those that have an event left
	struct td_event current;
	struct td_lane *current_lane;
	uint64_t damaged_pages;
};

// Borrows its arguments. Seek before the first read.
TD_MUST_USE struct td_error *td_merge_init(struct td_merge *merge, const struct td_flight *flight,
					   const struct td_flight_instance *instance);
void td_merge_deinit(struct td_merge *merge);

// `marks` has one for each CPU of the instance. NULL stands for the beginning.
TD_MUST_USE struct td_error *td_merge_seek(struct td_merge *merge,
					   const struct td_merge_mark *marks);
void td_merge_tell(const struct td_merge *merge, struct td_merge_mark *marks);

// Gives NULL at the end. The event and its data last until the next call.
TD_MUST_USE struct td_error *td_merge_next(struct td_merge *merge, const struct td_event **ret);

// What follows the last event on the same CPU, or NULL. It lasts as long as that event.
const struct td_event *td_merge_peek_cpu(const struct td_merge *merge);

// The place of the last event's CPU among those of the instance.
size_t td_merge_lane(const struct td_merge *merge);
