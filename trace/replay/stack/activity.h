// How deep the stack goes in each slice of a range: what is left to draw of calls that are too
// short to draw.
#pragma once

#include "trace/replay/trace.h"

// Set the first three members, and zero the others.
struct td_activity {
	uint64_t start;
	uint64_t slice;		 // in instructions; not 0
	uint64_t limit;		 // of slices
	TD_VEC(uint64_t) depths; // the most frames in each slice, as far as the thread goes
	// From slices of TD_LONG_CALL up, nothing is decoded, and only the stacks that the index
	// keeps count. A slice without one has the depth of the one before.
	bool is_sampled;
};

// Release `activity` even after a failure.
TD_MUST_USE struct td_error *td_activity_read(const struct td_replay_thread *thread,
					      struct td_activity *activity);
void td_activity_deinit(struct td_activity *activity);
