// The real frames at one instruction, and where each of them stands.
#pragma once

#include "trace/index/stack/stack.h"
#include "trace/replay/trace.h"

struct td_real_frame {
	struct td_closed_frame call;
	// In the innermost frame, the instruction itself. In the others, that at which it goes on.
	uint64_t address;
	uint32_t block;	 // holds the former; or ends in the call, or in what was interrupted
	bool is_calling; // it is neither the innermost nor interrupted
};

// All zeroes is an empty one.
struct td_callers {
	TD_VEC(struct td_real_frame) frames; // innermost first
	bool is_complete;
};

// Appends to an empty `callers`. Past the last instruction, it stays empty.
TD_MUST_USE struct td_error *td_callers_at(const struct td_replay_thread *thread, uint64_t index,
					   struct td_callers *callers);
void td_callers_deinit(struct td_callers *callers);
