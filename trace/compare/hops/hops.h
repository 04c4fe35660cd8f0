// Takes two paths over what they have in common, and leaves them as a walk would have.
//
// Two scouts read ahead while they meet the same compared blocks at the same depths; what is left
// out may differ. Within that stretch, a path hops from anywhere in a frame to the last return into
// it. A row of left-out frames counts as one frame. Only the way from one such frame to the
// next is walked.
#pragma once

#include "trace/compare/hops/spans.h"
#include "trace/compare/path.h"

struct td_hop {
	struct td_landing sides[2];
};

// Set `spans`, and leave the rest zero.
struct td_hops {
	struct td_diff_spans *spans; // those of both sides
	TD_VEC(struct td_hop) list;  // in order
	struct td_landing_frames frames;
	size_t taken;
	uint64_t scouted; // the index in the first path up to which the scouts have been
};

void td_hops_deinit(struct td_hops *hops);

// Both paths have just made the same move. Adds the instructions that the first has hopped over.
TD_MUST_USE struct td_error *td_hops_take(struct td_hops *hops, struct td_path *here,
					  struct td_path *there, uint64_t *hopped);

// Call it when the paths have fallen out of step.
static inline void td_hops_forget(struct td_hops *hops)
{
	hops->list.count = hops->taken = hops->scouted = 0;
}
