#include "trace/index/stack/move.h"

// For the calls that shortcuts have open, and those of a nest above them.
#define HEADROOM (2 * (size_t)TD_SHORTCUT_DEPTH)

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

// A run while it is being followed.
struct follower {
	struct td_stack *stack;
	uint64_t index;
	bool takes_shortcuts;
	size_t followed; // transfers that no shortcut took
	struct td_open_calls open;
};

// Goes on from the stack's top frame.
static void leave_frames(struct follower *follower)
{
	const struct td_stack *stack = follower->stack;
	follower->takes_shortcuts = stack->shortcuts && !stack->made_local_call &&
				    stack->frames.count + HEADROOM <= TD_MAX_STACK_DEPTH;
	follower->open.thread = stack->thread;
	follower->open.era_start = stack->era_start;
	follower->open.context = td_stack_top(stack)->context;
	follower->open.count = 0;
}

// Gives frames to the calls that shortcuts have left open.
static struct td_error *make_frames(struct follower *follower)
{
	struct td_stack *stack = follower->stack;
	const struct td_open_calls *open = &follower->open;
	if (!stack->shortcuts)
		return NULL;
	td_shortcuts_let_go(stack->shortcuts, open);
	for (const struct td_open_call *call = open->items; call < open->items + open->count;
	     call++) {
		struct td_stack_move move =
			begin_move(stack, follower->index + call->offset, call->site, call->to);
		TD_TRY(td_move_push(&move, TD_FRAME_CALL, td_block_end(move.from)));
	}
	return td_shortcuts_prepare(stack->shortcuts, td_stack_top(stack)->context);
}

static struct td_error *follow_transfer(struct follower *follower,
					const struct td_transfer_span *at)
{
	TD_TRY(make_frames(follower));
	struct td_stack_move move = begin_move(
		follower->stack, follower->index + at->base + td_transfer_offset(at->next),
		at->next->from, at->next->to);
	TD_TRY(td_move_follow_branch(&move));
	TD_TRY(td_move_follow_deferred(&move));
	follower->followed++;
	leave_frames(follower);
	return NULL;
}

static struct td_error *follow_span(struct follower *follower, struct td_transfer_span at);

static struct td_error *follow_nest(struct follower *follower, const struct td_transfer *nest)
{
	struct td_shortcuts *shortcuts = follower->stack->shortcuts;
	const struct td_transfer *first = td_nest_transfers(shortcuts->nests, nest);
	size_t followed = follower->followed;
	TD_TRY(follow_span(follower, (struct td_transfer_span){ first, first + nest->to,
								td_transfer_offset(nest) }));
	if (follower->followed == followed)
		td_shortcuts_learn_nest(shortcuts, &follower->open, nest);
	return NULL;
}

static struct td_error *follow_span(struct follower *follower, struct td_transfer_span at)
{
	struct td_shortcuts *shortcuts = follower->stack->shortcuts;
	for (;;) {
		if (follower->takes_shortcuts)
			td_shortcuts_take(shortcuts, &follower->open, &at);
		if (at.next == at.end)
			return NULL;
		if (td_transfer_is_nest(at.next)) {
			TD_TRY(follow_nest(follower, at.next++));
			continue;
		}
		bool is_learnt = false;
		if (follower->takes_shortcuts)
			TD_TRY(td_shortcuts_learn(shortcuts, &follower->open, at.next, &is_learnt));
		if (is_learnt)
			continue;
		TD_TRY(follow_transfer(follower, &at));
		at.next++;
	}
}

struct td_error *td_stack_run(struct td_stack *stack, uint64_t index,
			      const struct td_transfer *transfers, size_t count,
			      uint32_t last_block)
{
	TD_TRY(td_stack_step(stack, index, transfers->to));
	struct follower follower; // not all zeroed: its array is large
	follower.stack = stack;
	follower.index = index;
	follower.followed = 0;
	leave_frames(&follower);
	TD_TRY(follow_span(&follower,
			   (struct td_transfer_span){ transfers + 1, transfers + count }));
	TD_TRY(make_frames(&follower));
	stack->last_block = last_block;
	return NULL;
}
