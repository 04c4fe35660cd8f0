// Where a debugger's step from an instruction would stop, forwards or backwards.
#pragma once

#include "trace/replay/cursor.h"

enum td_step_unit {
	TD_STEP_INSTRUCTION,
	TD_STEP_LINE,	  // into calls
	TD_STEP_OWN_LINE, // the same, but only own code has lines
	TD_STEP_OVER,
	TD_STEP_OUT,
};

struct td_stop {
	uint64_t index;	    // or TD_OUTSIDE
	bool is_complete;   // false if it gave up at `index`, from where another step may go on
	bool found_no_line; // a step into calls met no code with lines before it ended
	uint32_t omissions; // those of the trace that may be why it left the thread
};

// `from` is cut to fit.
TD_MUST_USE struct td_error *td_step(const struct td_replay_thread *thread, uint64_t from,
				     enum td_step_unit unit, enum td_direction direction,
				     struct td_stop *ret);

// Leaves the real frame that has `up` others within it, however long that takes. `*ret` may be
// TD_OUTSIDE.
TD_MUST_USE struct td_error *td_step_out(const struct td_replay_thread *thread, uint64_t from,
					 uint64_t up, enum td_direction direction, uint64_t *ret);
