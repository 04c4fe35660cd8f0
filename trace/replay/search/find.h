// Where any of a set of targets matches, in one pass forwards or backwards.
#pragma once

#include "trace/replay/cursor.h"
#include "trace/replay/search/matches.h"

// Set the first four members, and zero the others.
struct td_find {
	const struct td_target *targets;
	size_t target_count;
	enum td_direction direction;
	uint64_t limit; // of matches; only further ones at the last instruction exceed it
	TD_VEC(struct td_hit) matches; // in the order of the direction
	uint64_t next;		       // the first index that was not searched, or TD_OUTSIDE
};

// Searches from the instruction at `from` on. A call's work is limited, so it may stop early with
// few matches or none: go on from `next`.
TD_MUST_USE struct td_error *td_find_from(const struct td_replay_thread *thread, uint64_t from,
					  struct td_find *find);
// The nearest match among the instructions of [start, end), or TD_OUTSIDE. It does not give up.
TD_MUST_USE struct td_error *td_find_nearest(struct td_matcher *matcher, uint64_t start,
					     uint64_t end, enum td_direction direction,
					     uint64_t *ret);
void td_find_deinit(struct td_find *find);

// Why a whole thread has no match of a target that resolved. May be NULL.
const char *td_find_explain_none(const struct td_replay_thread *thread);
