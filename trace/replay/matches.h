// Finds where a search's target matches, one piece at a time.
#pragma once

#include "trace/replay/pieces.h"
#include "trace/replay/target.h"

// Set the first two members, and leave the rest zero.
struct td_matcher {
	const struct td_replay_thread *thread;
	const struct td_target *target;
	TD_VEC(uint64_t) found;	  // in the latest piece, rising
	TD_VEC(uint8_t) verdicts; // by block number: whether the target touches it
	struct td_map zones;	  // whether each has a wanted block
};

void td_matcher_deinit(struct td_matcher *matcher);

// Decodes nothing.
TD_MUST_USE struct td_error *td_matcher_may_match(struct td_matcher *matcher,
						  const struct td_piece *piece, bool *ret);
// Replaces `found`.
TD_MUST_USE struct td_error *td_matcher_scan(struct td_matcher *matcher,
					     const struct td_piece *piece);
