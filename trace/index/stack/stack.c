#include "trace/index/stack/move.h"

struct td_error *td_stack_step(struct td_stack *stack, uint64_t index, uint32_t block)
{
	const struct td_block *blocks = stack->blocks->items;
	struct td_stack_move move = { .stack = stack,
				      .index = index,
				      .from_number = stack->last_block,
				      .to_number = block,
				      .from = &blocks[stack->last_block],
				      .to = &blocks[block] };
	enum td_pause pause = stack->pause;
	stack->pause = TD_PAUSE_NONE;
	stack->last_block = block;
	td_stack_count(stack, index);
	if (pause || !stack->frames.count)
		TD_TRY(td_move_end_pause(&move, pause));
	else
		move.deferred = move.from_number;
	return td_move_follow_deferred(&move);
}

static struct td_stack_move begin_move(struct td_stack *stack, uint64_t index, uint32_t from,
				       uint32_t to)
{
	const struct td_block *blocks = stack->blocks->items;
	td_stack_count(stack, index);
	return (struct td_stack_move){ .stack = stack,
				       .index = index,
				       .from_number = from,
				       .to_number = to,
				       .from = &blocks[from],
				       .to = &blocks[to] };
}

// Whether the move has opened the top frame by a call or a tail call with nothing odd about it.
static bool was_plain_call(const struct td_stack_move *move)
{
	const struct td_frame *frame = td_stack_top(move->stack);
	return move->stack->frames.count > 1 && frame->start == move->index &&
	       frame->kind == TD_FRAME_CALL && move->to->is_entry && !move->to->role &&
	       move->from->exit != TD_EXIT_RETURN && move->from->exit < TD_EXIT_FAR_CALL;
}

static struct td_error *follow_transfer(struct td_stack *stack, uint64_t index,
					const struct td_transfer *transfer)
{
	struct td_stack_move move = begin_move(stack, index + td_transfer_offset(transfer),
					       transfer->from, transfer->to);
	TD_TRY(td_move_follow_branch(&move));
	if (move.deferred || !stack->shortcuts || !was_plain_call(&move))
		return td_move_follow_deferred(&move);
	return td_shortcuts_learn(stack->shortcuts, stack->blocks, transfer,
				  td_stack_top(stack)[-1].context, td_stack_top(stack)->context);
}

// Moves `next` on as far as shortcuts go, and gives frames to the calls that they leave open.
static struct td_error *take_shortcuts(struct td_stack *stack, uint64_t index,
				       const struct td_transfer **next,
				       const struct td_transfer *end)
{
	if (!stack->shortcuts || stack->made_local_call ||
	    stack->frames.count + TD_SHORTCUT_DEPTH > TD_MAX_STACK_DEPTH)
		return NULL;
	struct td_open_calls open;
	*next = td_shortcuts_take(stack->shortcuts, *next, end, td_stack_top(stack)->context,
				  stack->report_length, &open);
	for (const struct td_open_call *call = open.items; call < open.items + open.count; call++) {
		struct td_stack_move move =
			begin_move(stack, index + call->offset, call->site, call->to);
		TD_TRY(td_move_push(&move, TD_FRAME_CALL, td_block_end(move.from)));
	}
	return NULL;
}

struct td_error *td_stack_run(struct td_stack *stack, uint64_t index,
			      const struct td_transfer *transfers, size_t count,
			      uint32_t last_block)
{
	TD_TRY(td_stack_step(stack, index, transfers->to));
	for (const struct td_transfer *next = transfers + 1, *end = transfers + count;
	     next < end;) {
		TD_TRY(take_shortcuts(stack, index, &next, end));
		if (next < end)
			TD_TRY(follow_transfer(stack, index, next++));
	}
	stack->last_block = last_block;
	return NULL;
}
