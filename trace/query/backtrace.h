// The stack at one instruction, as a debugger shows it: with source positions and inlined frames.
#pragma once

#include "base/json.h"
#include "trace/query/trace.h"

// Strings live as long as the trace, and may be NULL but for `module`.
struct td_backtrace_frame {
	const char *function, *module, *file;
	uint64_t address; // the instruction itself, or a caller's call
	uint64_t offset;  // of that address in the module
	uint32_t line;
	bool is_inlined;
	bool is_handler;	      // a signal or an interrupt entered it, not its caller
	bool has_entry;		      // false if the trace does not show it being entered
	uint64_t entered_at, left_at; // of the real frame that holds it
};

struct td_backtrace {
	TD_VEC(struct td_backtrace_frame) frames; // innermost first
	bool is_complete;
};

// Appends to an empty backtrace. Past the last instruction, it stays empty.
TD_MUST_USE struct td_error *td_backtrace_at(const struct td_strand *thread, uint64_t index,
					     struct td_backtrace *backtrace);
void td_backtrace_deinit(struct td_backtrace *backtrace);

// Writes an array of up to `limit` frames, after the first `skip`.
void td_backtrace_write(const struct td_backtrace *backtrace, uint64_t skip, uint64_t limit,
			struct td_json *json, const char *key);
