// How far one thread may go for a debugger that steps it.
//
// A debugger ends a step by rules of its own, and looks at the thread after each instruction to
// apply them. These calls pass only what it would go on from, so it stops where it would have.
#pragma once

#include "trace/replay/search/step.h"

// Set all members.
struct td_leap {
	const struct td_replay_thread *thread;
	enum td_direction direction;
	// TD_STEP_LINE enters only calls with source lines, and TD_STEP_OVER none.
	enum td_step_unit unit;
	uint32_t inlined; // how deep the debugger's frame is in its real one; TD_NONE for the
			  // innermost
};

// The results of all may be TD_OUTSIDE.

// Forwards to the first instruction that is outside [start, end), or follows a call or a return.
TD_MUST_USE struct td_error *td_leap_leave_range(const struct td_replay_thread *thread,
						 uint64_t from, uint64_t start, uint64_t end,
						 uint64_t *ret);

// If the step that came to `index` entered a call or a signal's handler that the unit passes, goes
// to the other side of it. If the call is entered, goes past its stubs.
TD_MUST_USE struct td_error *td_leap_pass_call(const struct td_leap *leap, uint64_t index,
					       uint64_t *ret);

// To the last time that the instruction at `from` runs in its frame before the line is left.
TD_MUST_USE struct td_error *td_leap_pass_loop(const struct td_leap *leap, uint64_t from,
					       uint64_t *ret);

// Backwards to where the frame came to the line of `from`; to `from` if that is not known. Unlike
// the others, this passes places within the line at which a debugger might stop.
TD_MUST_USE struct td_error *td_leap_to_line_start(const struct td_leap *leap, uint64_t from,
						   uint64_t *ret);

// Leaves the debugger's frame, whose real frame has `up` others within it.
TD_MUST_USE struct td_error *td_leap_out(const struct td_leap *leap, uint64_t from, uint64_t up,
					 uint64_t *ret);
