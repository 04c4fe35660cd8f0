// What each kind of branch does to the stack.
#include "trace/index/stack/move.h"

static struct td_error *replace_as(const struct td_stack_move *move, enum td_frame_kind kind)
{
	TD_TRY(td_move_replace(move));
	td_stack_top(move->stack)->kind = (uint8_t)kind;
	return NULL;
}

// The depth of the frame that an arrival is meant for, or 0. Of several frames of the function, it
// is the innermost that called setjmp there or has its landing pad there; or else the innermost.
static struct td_error *find_landing(const struct td_stack_move *move, size_t *ret)
{
	const struct td_stack *stack = move->stack;
	*ret = 0;
	for (size_t depth = stack->frames.count; depth; depth--) {
		const struct td_frame *frame = &stack->frames.items[depth - 1];
		if (frame->function != move->to->function)
			continue;
		bool is_meant = frame->landing == move->to->address;
		if (!is_meant && depth < stack->frames.count) {
			// A call resumes after its site, but a handler at the place it interrupted.
			uint64_t site = frame[1].resume - (frame[1].kind != TD_FRAME_HANDLER);
			TD_TRY(td_blocks_catches(stack->blocks, move->to_number, site, &is_meant));
		}
		if (is_meant || !*ret)
			*ret = depth;
		if (is_meant)
			break;
	}
	return NULL;
}

// An arrival in the middle of another function: a C++ exception, a longjmp, or another stack.
static struct td_error *land(const struct td_stack_move *move)
{
	struct td_stack *stack = move->stack;
	size_t depth = 0;
	TD_TRY(find_landing(move, &depth));
	if (depth)
		return td_stack_unwind(stack, move->index, depth);
	uint32_t call = TD_NO_BLOCK;
	TD_TRY(td_blocks_call_before(stack->blocks, move->to_number, &call));
	bool is_far =
		td_move_region(move, move->from)->module != td_move_region(move, move->to)->module;
	return call || (is_far && !stack->is_complete) ? td_move_begin_era(move, false) :
							 td_move_replace(move);
}

struct td_error *td_move_jump(const struct td_stack_move *move)
{
	if (td_stack_top(move->stack)->function == move->to->function)
		return NULL;
	if (TD_UNLIKELY(move->from->role == TD_STACK_ROLE_SWITCHES_STACKS))
		return td_move_begin_era(move, false);
	return TD_LIKELY(move->to->is_entry) ? td_move_replace(move) : land(move);
}

struct td_error *td_move_leave_handler(struct td_stack_move *move, size_t depth)
{
	struct td_stack *stack = move->stack;
	TD_TRY(td_stack_unwind(stack, move->index, depth));
	const struct td_frame frame = *td_stack_top(stack);
	bool resumes = move->to->address == frame.resume;
	// A signal is delivered on the way out.
	if (!resumes && move->to->is_entry)
		return replace_as(move, TD_FRAME_HANDLER);
	TD_TRY(td_stack_pop(stack, move->index));
	if (!resumes)
		return td_move_jump(move);
	move->deferred = frame.site;
	return NULL;
}

static struct td_error *far_return(struct td_stack_move *move)
{
	struct td_stack *stack = move->stack;
	// A serialising return to the next instruction.
	if (move->to->function == move->from->function &&
	    move->to->address != td_stack_top(stack)->resume)
		return NULL;
	const struct td_frame *frames = stack->frames.items;
	for (size_t depth = stack->frames.count; depth > 1; depth--) {
		if (frames[depth - 1].kind < TD_FRAME_FAR_CALL)
			continue;
		bool is_sigreturn = frames[depth - 1].kind == TD_FRAME_FAR_CALL &&
				    frames[depth - 2].kind == TD_FRAME_RESTORER;
		return td_move_leave_handler(move, depth - is_sigreturn);
	}
	return td_move_begin_era(move, false);
}

// Whether it calls a label in its own function.
static bool is_local_call(const struct td_stack_move *move, const struct td_block *call)
{
	const struct td_function *function = &move->stack->blocks->functions[call->function];
	const struct td_codemap_module *module =
		&move->stack->blocks->code->modules.items[function->module];
	uint64_t target = call->target - td_move_region(move, call)->bias;
	return call->exit == TD_EXIT_CALL && target != function->entry &&
	       td_functions_find(module->functions, target).function == function->number;
}

// A return to somewhere else than where the top frame was called from.
static struct td_error *stray_return(struct td_stack_move *move, bool after_local_call)
{
	struct td_stack *stack = move->stack;
	const struct td_block *to = move->to;
	if (move->from->role == TD_STACK_ROLE_SWITCHES_STACKS)
		return td_move_begin_era(move, false);
	if (after_local_call)
		return td_move_jump(move);
	if (td_stack_top(stack)->kind >= TD_FRAME_FAR_CALL &&
	    td_stack_top(stack)->resume == to->address)
		return td_move_leave_handler(move, stack->frames.count);
	uint32_t call = TD_NO_BLOCK;
	TD_TRY(td_blocks_call_before(stack->blocks, move->to_number, &call));
	if (call && to->function == move->from->function &&
	    is_local_call(move, &stack->blocks->items[call]))
		return NULL;
	if (td_stack_top(stack)->kind == TD_FRAME_HANDLER)
		return replace_as(move, TD_FRAME_RESTORER);
	if (to->is_entry)
		return td_move_replace(move);
	for (size_t depth = stack->frames.count; call && depth > 1; depth--) {
		if (stack->frames.items[depth - 1].resume == to->address) {
			TD_TRY(td_stack_unwind(stack, move->index, depth - 1));
			return td_move_settle(move);
		}
	}
	if (stack->frames.count == 1)
		return td_move_reveal(move, call);
	return call ? td_move_begin_era(move, false) : land(move);
}

struct td_error *td_move_follow_branch(struct td_stack_move *move)
{
	struct td_stack *stack = move->stack;
	const struct td_block *from = move->from, *to = move->to;
	bool after_local_call = stack->made_local_call;
	stack->made_local_call = false;
	if (from->exit == TD_EXIT_RETURN) {
		if (TD_UNLIKELY(td_stack_top(stack)->resume != to->address ||
				td_stack_top(stack)->kind != TD_FRAME_CALL ||
				from->role == TD_STACK_ROLE_SWITCHES_STACKS))
			return stray_return(move, after_local_call);
		TD_TRY(td_stack_pop(stack, move->index));
		return td_move_settle(move);
	}
	if (td_exit_is_call(from->exit)) {
		stack->made_local_call = !to->is_entry && to->function == from->function &&
					 to->role != TD_STACK_ROLE_UNDIVIDED;
		return stack->made_local_call ?
			       NULL :
			       td_move_push(move, TD_FRAME_CALL, td_block_end(from));
	}
	if (TD_LIKELY(from->exit == TD_EXIT_INDIRECT_JUMP))
		return td_move_jump(move);
	if (from->exit == TD_EXIT_FAR_CALL && to->address != td_block_end(from))
		return td_move_push(move, TD_FRAME_FAR_CALL, td_block_end(from));
	return from->exit == TD_EXIT_FAR_RETURN ? far_return(move) : td_move_settle(move);
}

static bool is_transfer(const struct td_stack_move *move)
{
	return td_exit_moves_stack(move->from->exit) || move->from->function != move->to->function;
}

struct td_error *td_move_follow_deferred(struct td_stack_move *move)
{
	while (move->deferred) {
		move->from_number = move->deferred;
		move->from = &move->stack->blocks->items[move->deferred];
		move->deferred = TD_NO_BLOCK;
		if (is_transfer(move))
			TD_TRY(td_move_follow_branch(move));
	}
	return NULL;
}
