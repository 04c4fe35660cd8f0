// Divides the tracks into chunks, in the order in which they are joined: by time in a per-CPU
// trace, and otherwise track by track.
#pragma once

#include "trace/index/chunk.h"

struct td_plan_track {
	uint64_t next;	// where its next chunk begins
	uint64_t order; // of that chunk
};

struct td_plan {
	const struct td_source *source;
	TD_VEC(struct td_plan_track) tracks;
	uint32_t upcoming; // the track of the next chunk, or TD_NONE
};

// The source's tracks must be loaded.
TD_MUST_USE struct td_error *td_plan_init(struct td_plan *plan, const struct td_source *source);
void td_plan_deinit(struct td_plan *plan);

// Places the next chunk, of which there must be one. Returns an order that no later chunk precedes.
uint64_t td_plan_next(struct td_plan *plan, struct td_chunk *chunk);
