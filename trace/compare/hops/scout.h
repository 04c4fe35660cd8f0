// Reads ahead of a path, far faster than the path could go: it cuts no legs and makes no moves, and
// follows only plain calls, returns and jumps. At anything else it is stuck.
//
// A path's moves follow from its compared blocks, their depths, and how far the stack fell between.
// A scout hashes those, so it needs no other beside it, and two may run on two cores.
#pragma once

#include "trace/compare/hops/trail.h"

#define TD_SCOUT_DEPTH 1024

struct td_scout_frame {
	uint64_t start; // the index at which its function took it over
	uint64_t call;	// the index of its latest call, as in struct td_landing
	uint64_t resume;
	uint32_t function;
	uint32_t landings; // those before its start
	bool is_left_out;  // and so was every function that it has had; so a hop may remake it
};

struct td_scout_landing {
	struct td_landing at;
	uint64_t number; // the returns before it
};

struct td_scout_place {
	uint64_t index;
	uint64_t returns; // from compared functions so far
	unsigned depth;	  // calls above its first frame
	unsigned lowest;  // the least depth since it left the compared code
};

// It must not move, and must not outlive the place of its path.
struct td_scout {
	// Of this round, in order, and without those that lie within a later one.
	TD_VEC(struct td_scout_landing) landings;
	struct td_scout_place at;
	bool is_stuck;

	size_t base;	   // the depth of its first frame in the path's stack
	uint64_t border;   // the index at which it last came into the compared code, or left it
	uint64_t compared; // instructions before that
	uint64_t depths;   // a hash of those and of both depths, each time that it came in
	uint64_t landed_tokens, landed_depths; // the hashes at the latest landing

	struct td_trail trail;
	size_t transfer_count, followed;
	struct td_trail_transfer transfers[TD_TRAIL_BATCH];
	struct td_scout_frame frames[TD_SCOUT_DEPTH];
};

// Stands at the block of the path's latest move, and can return to so many of its `callers`, which
// were left by plain calls. Call td_scout_deinit() even after a failure.
TD_MUST_USE struct td_error *td_scout_init(struct td_scout *scout, const struct td_path *path,
					   struct td_diff_spans *spans, unsigned callers);
void td_scout_deinit(struct td_scout *scout);

// Forgets its landings.
void td_scout_begin_round(struct td_scout *scout);
// Goes on until it has seen this many returns in all, has passed an index, or is stuck. It touches
// only its own trace.
TD_MUST_USE struct td_error *td_scout_run(struct td_scout *scout, uint64_t returns, uint64_t index);

// For a scout that stands at its latest landing. Moves the landing down to the outermost of the
// left-out frames that it is in, and appends those above that one.
TD_MUST_USE struct td_error *td_scout_widen(const struct td_scout *scout,
					    struct td_landing *landing,
					    struct td_landing_frames *frames);

// Whether they have come the same way, up to their latest landings.
bool td_scouts_agree(const struct td_scout *a, const struct td_scout *b);
