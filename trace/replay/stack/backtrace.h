// The stack at one instruction, as a debugger shows it: with source positions and inlined frames.
#pragma once

#include "trace/replay/trace.h"

// Strings live as long as the trace, and may be NULL but for `module`.
struct td_backtrace_frame {
	const char *function, *module, *file;
	uint64_t address; // the instruction itself, or a caller's call
	uint64_t offset;  // of that address in the module
	uint64_t entry;	  // of the real frame's function, in the module
	uint32_t line;
	bool is_own;
	bool is_inlined;
	bool is_handler;	      // a signal or an interrupt entered it, not its caller
	bool has_entry;		      // false if the trace does not show it being entered
	uint64_t entered_at, left_at; // of the real frame that holds it
};

// Set the first two members, and zero the others.
struct td_backtrace {
	uint64_t skip, limit; // which frames are wanted; the others are only counted
	TD_VEC(struct td_backtrace_frame) frames; // innermost first
	uint64_t depth;				  // counts all frames, inlined ones too
	const char *function;			  // of the innermost real frame, wanted or not
	bool is_complete;
	uint64_t at; // the instruction, or TD_OUTSIDE past the last one
};

// Appends to an empty backtrace. Past the last instruction, it stays empty.
TD_MUST_USE struct td_error *td_backtrace_at(const struct td_replay_thread *thread, uint64_t index,
					     struct td_backtrace *backtrace);
void td_backtrace_deinit(struct td_backtrace *backtrace);
