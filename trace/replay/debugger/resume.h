// Lets a debuggee go on, forwards or backwards, until a step ends or any thread meets a breakpoint.
#pragma once

#include "trace/replay/debugger/debuggee.h"
#include "trace/replay/search/step.h"

#define TD_MAX_BREAKPOINTS 4096

struct td_resumption {
	enum td_direction direction;
	uint64_t tid;
	bool is_alone;		     // the other threads stay where they are
	const uint64_t *breakpoints; // run-time addresses, sorted
	size_t breakpoint_count;
	uint64_t until; // unless it is a step: where the thread stops at the latest, or TD_OUTSIDE

	// TD_STEP_OUT leaves a frame. The other units take one instruction: see leap.h for what
	// TD_STEP_LINE and TD_STEP_OVER pass with it.
	bool is_step;
	enum td_step_unit unit;
	uint64_t up; // these two are as in leap.h
	uint32_t inlined;
	uint64_t range_start, range_end; // a step forwards goes on within these addresses
	bool is_looping;       // the debugger's step has been here before, so a loop may be passed
	bool takes_whole_line; // a step backwards goes on to the start of the line that it comes to
};

enum td_halt_reason { TD_HALT_STEP, TD_HALT_BREAKPOINT, TD_HALT_START, TD_HALT_END };

// All zeroes is an empty one. Free `moment` even after a failure.
struct td_halt {
	enum td_halt_reason reason;
	struct td_thread_point point;
	struct td_thread_points moment;
	bool has_ended; // as td_debuggee_has_ended() says of `moment`
	// A breakpoint lies in a call or a loop, so the step did not pass that.
	bool is_cut_short;
};

TD_MUST_USE struct td_error *td_resume(const struct td_debuggee *debuggee,
				       const struct td_resumption *resumption,
				       struct td_halt *halt);
