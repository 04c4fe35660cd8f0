// Finds where a set of targets match, one piece at a time.
#pragma once

#include "trace/replay/pieces.h"
#include "trace/replay/search/target.h"

struct td_hit {
	uint64_t index;
	size_t target; // its position in the set
};

// Set the first three members, and leave the rest zero.
struct td_matcher {
	const struct td_replay_thread *thread;
	const struct td_target *targets;
	size_t target_count;
	TD_VEC(struct td_hit) found; // in the latest piece, by index and then by target
	TD_VEC(uint8_t) verdicts;    // by block number: whether a target touches it
	// By target: in this piece, only the stack tells when it is entered.
	TD_VEC(bool) needs_frames;
	struct td_map zones; // whether each has a wanted block
};

void td_matcher_deinit(struct td_matcher *matcher);

// Decodes nothing.
TD_MUST_USE struct td_error *td_matcher_may_match(struct td_matcher *matcher,
						  const struct td_piece *piece, bool *ret);
// Replaces `found`.
TD_MUST_USE struct td_error *td_matcher_scan(struct td_matcher *matcher,
					     const struct td_piece *piece);
