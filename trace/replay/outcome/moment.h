// From an instruction deep in a framework or a library to the own code that led there.
#pragma once

#include "trace/replay/stack/backtrace.h"

#define TD_MAX_FAILURE_FRAMES 100

// An instruction, and how the thread came to it.
struct td_moment {
	struct td_replay_thread thread;
	// Where own code last ran: for a check, its call of the framework. `stack.at` may be later.
	uint64_t index;
	struct td_backtrace stack;
	size_t frame;	     // the one in `stack` at which to show it; see td_moment_frame()
	bool is_reached;     // own code led there, and did not only run before it
	bool is_interrupted; // it led there by a signal
};

// The innermost own frame that is no helper of the check, or else the innermost. NULL without any.
static inline const struct td_backtrace_frame *td_moment_frame(const struct td_moment *moment)
{
	return moment->frame < moment->stack.frames.count ?
		       &moment->stack.frames.items[moment->frame] :
		       NULL;
}

// Replaces a moment, which may be all zeroes. Free its `stack` even after a failure.
TD_MUST_USE struct td_error *td_moment_read(const struct td_replay_thread *thread, uint64_t index,
					    struct td_moment *moment);
// The same, but a call from before `floor`, such as main()'s of a framework, does not count.
TD_MUST_USE struct td_error *td_moment_read_within(const struct td_replay_thread *thread,
						   uint64_t floor, uint64_t index,
						   struct td_moment *moment);
// Moves it to the own code that called its frame, if there is any.
TD_MUST_USE struct td_error *td_moment_climb(struct td_moment *moment, bool *ret_has_moved);
