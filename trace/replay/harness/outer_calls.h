// The outermost calls of some functions. Long ones have rows in the index, so only what lies
// between those is decoded.
#pragma once

#include "trace/replay/harness/lookout.h"

#define TD_MAX_OUTER_CALLS 100000

struct td_outer_call {
	struct td_stint stint; // its thread is the survey's
	uint32_t function;
};

// A TD_VEC.
struct td_outer_calls {
	struct td_outer_call *items;
	size_t count, capacity;
};

// Appends them by thread and start, TD_MAX_OUTER_CALLS at most. The keys of `wanted` are functions.
TD_MUST_USE struct td_error *td_outer_calls_find(struct td_survey *survey,
						 const struct td_map *wanted,
						 struct td_outer_calls *calls);

// Lengthens a call by the tail calls that took its frame's place.
TD_MUST_USE struct td_error *td_call_follow_tail(struct td_outer_call *call);
