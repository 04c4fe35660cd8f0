// The state of the walk through one segment, which branches.c and walker.c take turns to advance.
#pragma once

#include "trace/pt/decoder.h"

// As in the processor, and in libipt.
#define TD_RETURN_STACK_DEPTH 64
#define TD_RETURN_RING (2 * TD_RETURN_STACK_DEPTH)

struct td_walk {
	struct td_decoder *decoder;
	const struct td_segment *segment;
	struct td_scanner scanner;
	bool is_stuck; // at something that only libipt knows
	bool is_tracing;
	bool has_cycles;   // there was a CYC
	bool may_see_tma;  // there was a TSC since the last one
	uint64_t last_tsc; // of a TSC packet
	// The next block to run. It enters the flow only when a packet shows that it did.
	uint64_t address;
	unsigned bits;
	// The return stack has the entries above `floor`, up to `top`.
	int64_t top, floor;
	uint64_t returns[TD_RETURN_RING];
};

static inline void td_walk_push(struct td_walk *walk, uint64_t resume)
{
	walk->returns[(uint64_t)++walk->top % TD_RETURN_RING] = resume;
}

// Makes room for another stride. A walk that yields far more blocks than it reads packets may be
// in an endless loop, and gets stuck.
TD_MUST_USE struct td_error *td_walk_make_room(struct td_walk *walk);

// Follows TNT and TIP packets, with the timing packets among them, up to any other.
TD_MUST_USE struct td_error *td_walk_branches(struct td_walk *walk);
