// The loop of own code that a thread or a goroutine was going round.
#pragma once

#include "trace/replay/goroutines.h"
#include "trace/replay/stack/backtrace.h"

// So many of the last instructions are looked at.
#define TD_LOOP_WINDOW 200000

struct td_loop {
	bool is_found;
	size_t frame;			// the one that has it
	uint32_t first_line, last_line; // in that frame's file; 0 without lines
};

// `stack` is at the last instruction of `goroutine`, or if that is NULL, any of the thread. A frame
// that was entered fewer than `min_age` instructions before is passed over, since it soon returns.
TD_MUST_USE struct td_error *td_loop_find(const struct td_replay_thread *thread,
					  const struct td_goroutine *goroutine,
					  const struct td_backtrace *stack, uint64_t min_age,
					  struct td_loop *ret);
