// Stacks in the index.
//
// A frame has a row if it is open at a checkpoint, or is of TD_LONG_CALL instructions. Any other
// lives wholly between two checkpoints, where a replay finds it. Rows are grouped by the order of
// their length, so those that overlap a range are a short scan in each group, and a zoomed-out view
// skips the short groups.
#pragma once

#include "trace/index/backlog.h"
#include "trace/index/stack/stack.h"

// A TD_VEC.
struct td_calls {
	struct td_closed_frame *items;
	size_t count, capacity;
};

void td_stack_rows_add_call(struct td_backlog *backlog, const struct td_stack *stack,
			    const struct td_closed_frame *call);
// The state before the piece that starts at `index`. The start of a thread needs none.
void td_stack_rows_add_checkpoint(struct td_backlog *backlog, const struct td_stack *stack,
				  uint64_t index);

struct td_call_filter {
	uint64_t start, end; // a call overlaps these indexes
	uint64_t min_instructions;
	uint64_t earliest; // rows of calls that begin before it are not read
};

// Appends the rows of the stack's thread that pass the filter, eras too, in no order. Of `stack`,
// only `blocks` and `thread` are used.
TD_MUST_USE struct td_error *td_stack_rows_read_calls(struct td_index_db *db,
						      const struct td_stack *stack,
						      const struct td_call_filter *filter,
						      struct td_calls *calls);

// Gives a fresh stack the state at the last checkpoint up to `index`, and tells where that is.
// `known` has the rows for a filter that starts at `index`, which are not read again.
TD_MUST_USE struct td_error *td_stack_rows_restore(struct td_index_db *db, struct td_stack *stack,
						   uint64_t index, const struct td_calls *known,
						   uint64_t *ret_checkpoint);
// The first checkpoint after `index`, or UINT64_MAX.
uint64_t td_stack_rows_next_checkpoint(struct td_index_db *db, uint32_t thread, uint64_t index);
