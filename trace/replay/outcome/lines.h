// The last source lines that ran up to an instruction.
#pragma once

#include "trace/replay/places.h"

struct td_line_visit {
	uint64_t index; // of its last instruction
	struct td_place place;
	const char *function; // whose source has the line, inlined or not; may be NULL
};

// Set the first three members, and zero the others.
struct td_last_lines {
	uint64_t count;			     // the most visits that are wanted
	const char *module;		     // a base name or a path, or NULL for all
	bool wants_system;		     // and not only own code
	TD_VEC(struct td_line_visit) visits; // oldest first
	uint64_t next;			     // the index from which to go on, or TD_OUTSIDE
};

// A kernel has no code but the system's.
static inline bool td_last_lines_need_system(const struct td_trace *trace)
{
	return trace->bundle.mode == TD_KERNEL;
}

// Looks back only so far, so there may be fewer visits than were wanted. `index` is cut to fit.
TD_MUST_USE struct td_error *td_last_lines_at(const struct td_replay_thread *thread, uint64_t index,
					      struct td_last_lines *lines);
void td_last_lines_deinit(struct td_last_lines *lines);
