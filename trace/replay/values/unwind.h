// The registers of each frame at the end of a thread. The stack in memory may have been
// overwritten, so a frame counts only as far as the unwinding agrees with the trace's own stack.
#pragma once

#include "trace/replay/stack/backtrace.h"
#include "trace/replay/values/machine.h"
#include "trace/replay/values/scopes.h"

// A real frame, not an inlined one.
struct td_live_frame {
	struct td_backtrace_frame traced;
	struct td_machine_frame machine;
};

// Innermost first. A TD_VEC.
struct td_live_frames {
	struct td_live_frame *items;
	size_t count, capacity;
	// Of the first fault that is still being handled, or else of the one that killed it.
	bool has_fault_address;
	uint64_t fault_address;
};

// Appends to empty `frames`. A thread without registers has none.
TD_MUST_USE struct td_error *td_live_frames_find(struct td_debug_info *info,
						 const struct td_kept_memory *memory,
						 const struct td_replay_thread *thread,
						 struct td_live_frames *frames);
