// What the files of the stack share.
#pragma once

#include "trace/index/stack/stack.h"

// One transfer, while it is being followed.
struct td_stack_move {
	struct td_stack *stack;
	uint64_t index;
	uint32_t from_number, to_number;
	const struct td_block *from, *to;
	// A branch that a signal or an interrupt came after, and that takes effect only now.
	uint32_t deferred;
};

static inline struct td_frame *td_stack_top(const struct td_stack *stack)
{
	return td_vec_last(&stack->frames);
}

static inline const struct td_region *td_move_region(const struct td_stack_move *move,
						     const struct td_block *block)
{
	return &move->stack->blocks->code->regions.items[block->region];
}

// frames.c

void td_stack_count(struct td_stack *stack, uint64_t index);
// The frame stays readable, just past the top.
TD_MUST_USE struct td_error *td_stack_pop(struct td_stack *stack, uint64_t index);
TD_MUST_USE struct td_error *td_stack_unwind(struct td_stack *stack, uint64_t index, size_t depth);
TD_MUST_USE struct td_error *td_move_begin_era(const struct td_stack_move *move, bool is_complete);
TD_MUST_USE struct td_error *td_move_push(const struct td_stack_move *move, enum td_frame_kind kind,
					  uint64_t resume);
TD_MUST_USE struct td_error *td_move_replace(const struct td_stack_move *move);
// Makes sure that the top frame is of the function that runs.
TD_MUST_USE struct td_error *td_move_settle(const struct td_stack_move *move);
TD_MUST_USE struct td_error *td_move_reveal(const struct td_stack_move *move, uint32_t call);

// branches.c

TD_MUST_USE struct td_error *td_move_jump(const struct td_stack_move *move);
// Leaves the handler or far call that is the `depth`th frame.
TD_MUST_USE struct td_error *td_move_leave_handler(struct td_stack_move *move, size_t depth);
TD_MUST_USE struct td_error *td_move_follow_branch(struct td_stack_move *move);
TD_MUST_USE struct td_error *td_move_follow_deferred(struct td_stack_move *move);

// pauses.c

TD_MUST_USE struct td_error *td_move_end_pause(struct td_stack_move *move, enum td_pause pause);
