// A detour: a long stay of a path in code that is left out. The index tells which zones ran none of
// the compared code, and what the stack was at their checkpoints, so those are never decoded.
#pragma once

#include "trace/compare/parts.h"
#include "trace/compare/strand.h"
#include "trace/index/stack/stack.h"

// A path that has walked so many instructions of such code looks for one.
#define TD_DETOUR_INSTRUCTIONS 131072

// All zeroes is an empty one.
struct td_detours {
	uint64_t next_look;    // an index
	uint64_t clear_until;  // no compared block begins between the latest look and this index
	uint64_t instructions; // that were passed
};

// Moves the reader of a thread and its stack on, if it can, to a place before `limit` and before
// any compared block. One of the frames from the `depth`th on, counted from 0, stays open
// meanwhile.
TD_MUST_USE struct td_error *td_detours_pass(struct td_detours *detours, struct td_diff_code *code,
					     struct td_strand_reader *reader,
					     struct td_stack *stack, size_t depth, uint64_t limit);
