// Opening and closing frames, with the profile and the reports that go with it.
#include "trace/index/stack/move.h"

void td_stack_count(struct td_stack *stack, uint64_t index)
{
	if (stack->profile && stack->frames.count)
		stack->profile->contexts.items[td_stack_top(stack)->context].self +=
			index - stack->counted;
	stack->counted = index;
}

static struct td_error *report(struct td_stack *stack, const struct td_frame *frame, uint64_t end,
			       int64_t level)
{
	if (TD_LIKELY(frame->start >= stack->report_before &&
		      end - frame->start < stack->report_length))
		return NULL;
	return stack->report(stack, &(struct td_closed_frame){ *frame, end, level });
}

struct td_error *td_stack_pop(struct td_stack *stack, uint64_t index)
{
	const struct td_frame *frame = &stack->frames.items[--stack->frames.count];
	if (stack->profile)
		td_profile_close(stack->profile, frame->context, index);
	return report(stack, frame, index, stack->floor + (int64_t)stack->frames.count);
}

// Opens a frame for the block that is moved to. There is room, and it has its kind, site and
// resume.
static struct td_error *open_frame(const struct td_stack_move *move, bool entered)
{
	struct td_stack *stack = move->stack;
	size_t depth = stack->frames.count++;
	struct td_frame *frame = &stack->frames.items[depth];
	frame->start = move->index;
	frame->function = move->to->function;
	frame->entered = entered;
	frame->landing = 0;
	frame->revealed_at = TD_NO_BLOCK;
	if (TD_UNLIKELY(move->to->role == TD_STACK_ROLE_SETJMP) && depth)
		frame[-1].landing = frame->resume;
	if (!stack->profile)
		return NULL;
	uint32_t parent = depth ? frame[-1].context : td_profile_root(stack->thread);
	TD_TRY(td_profile_context(stack->profile, stack->thread, parent, frame->function,
				  &frame->context));
	td_profile_open(stack->profile, frame->context, move->index, stack->era_start, entered);
	return NULL;
}

struct td_error *td_stack_unwind(struct td_stack *stack, uint64_t index, size_t depth)
{
	while (stack->frames.count > depth)
		TD_TRY(td_stack_pop(stack, index));
	return NULL;
}

struct td_error *td_stack_finish(struct td_stack *stack, uint64_t index)
{
	if (!stack->frames.count)
		return NULL;
	td_stack_count(stack, index);
	TD_TRY(td_stack_unwind(stack, index, 0));
	struct td_frame era = { stack->era_start, .kind = TD_FRAME_ERA,
				.entered = stack->is_complete };
	return report(stack, &era, index, stack->floor - 1);
}

static void settle_shortcuts(const struct td_stack *stack)
{
	if (stack->shortcuts)
		td_shortcuts_settle(stack->shortcuts);
}

struct td_error *td_move_begin_era(const struct td_stack_move *move, bool is_complete)
{
	struct td_stack *stack = move->stack;
	settle_shortcuts(stack);
	TD_TRY(td_stack_finish(stack, move->index));
	TD_TRY(td_vec_reserve(&stack->frames, 1));
	stack->frames.items[0] = (struct td_frame){ .kind = TD_FRAME_OUTERMOST };
	stack->floor = 0;
	stack->era_start = move->index;
	stack->is_complete = is_complete;
	return open_frame(move, move->to->is_entry);
}

struct td_error *td_move_push(const struct td_stack_move *move, enum td_frame_kind kind,
			      uint64_t resume)
{
	struct td_stack *stack = move->stack;
	if (TD_UNLIKELY(stack->frames.count == TD_MAX_STACK_DEPTH))
		return td_move_begin_era(move, false);
	TD_TRY(td_vec_reserve(&stack->frames, 1));
	struct td_frame *frame = &stack->frames.items[stack->frames.count];
	frame->kind = (uint8_t)kind;
	frame->site = move->from_number;
	frame->resume = resume;
	return open_frame(move, true);
}

struct td_error *td_move_replace(const struct td_stack_move *move)
{
	TD_TRY(td_stack_pop(move->stack, move->index));
	return open_frame(move, move->to->is_entry);
}

struct td_error *td_move_settle(const struct td_stack_move *move)
{
	return td_stack_top(move->stack)->function == move->to->function ? NULL :
									   td_move_replace(move);
}

struct td_error *td_move_reveal(const struct td_stack_move *move, uint32_t call)
{
	struct td_stack *stack = move->stack;
	if (!call)
		TD_TRY(td_blocks_prefix(stack->blocks, move->to_number, 1, &call));
	settle_shortcuts(stack);
	uint32_t callee = td_stack_top(stack)->context;
	TD_TRY(td_stack_pop(stack, move->index));
	struct td_frame *frame = &stack->frames.items[stack->frames.count++];
	*frame = (struct td_frame){ stack->era_start, .function = move->to->function,
				    .revealed_at = call, .kind = TD_FRAME_OUTERMOST };
	stack->floor--;
	stack->is_complete = false;
	if (!stack->profile)
		return NULL;
	return td_profile_reveal(stack->profile, callee, frame->function, frame->start,
				 &frame->context);
}

void td_stack_deinit(struct td_stack *stack)
{
	td_vec_free(&stack->frames);
}
