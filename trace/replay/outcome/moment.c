#include "trace/replay/outcome/moment.h"

#include "trace/replay/outcome/lines.h"

#define MAX_STEPS 64
// Each looks back some millions of instructions.
#define MAX_LOOKS 8

static struct td_error *read_stack(const struct td_replay_thread *thread, uint64_t index,
				   struct td_backtrace *stack)
{
	td_backtrace_deinit(stack);
	*stack = (struct td_backtrace){ .limit = TD_MAX_FAILURE_FRAMES };
	return td_backtrace_at(thread, index, stack);
}

// Both give the count of frames if there is no such one.
static size_t next_own(const struct td_backtrace *stack, size_t from)
{
	while (from < stack->frames.count && !stack->frames.items[from].is_own)
		from++;
	return from;
}

static size_t next_real(const struct td_backtrace *stack, size_t from)
{
	while (from < stack->frames.count && stack->frames.items[from].is_inlined)
		from++;
	return from;
}

// Shows the moment at a frame of `stack`. It takes that stack if its own lacks the frame, as it
// does after a tail call.
static void settle(struct td_moment *moment, struct td_backtrace *stack, size_t frame,
		   uint64_t index)
{
	const struct td_backtrace_frame *wanted = &stack->frames.items[frame];
	moment->index = index;
	for (moment->frame = 0; moment->frame < moment->stack.frames.count; moment->frame++) {
		const struct td_backtrace_frame *known = td_moment_frame(moment);
		if (known->entered_at == wanted->entered_at && known->address == wanted->address &&
		    known->function == wanted->function && known->line == wanted->line)
			return;
	}
	struct td_backtrace former = moment->stack;
	moment->stack = *stack;
	moment->frame = frame;
	*stack = former;
}

// The frame that a signal interrupted in own code, if `stack` is its handler's.
static bool find_interrupted(const struct td_backtrace *stack, size_t *ret)
{
	size_t real = next_real(stack, 0);
	if (real == stack->frames.count || !stack->frames.items[real].is_handler)
		return false;
	*ret = next_own(stack, real + 1);
	return *ret < stack->frames.count && *ret <= next_real(stack, real + 1);
}

// Goes back from each frame to the instruction that entered it, which also finds the callers that
// a tail call took off the stack.
static struct td_error *follow_callers(struct td_moment *moment, uint64_t floor, uint64_t index,
				       bool *ret_is_found)
{
	TD_CLEANUP(td_backtrace_deinit) struct td_backtrace stack = { 0 };
	*ret_is_found = false;
	for (int step = 0; step < MAX_STEPS && index >= floor; step++) {
		TD_TRY(read_stack(&moment->thread, index, &stack));
		size_t real = next_real(&stack, 0), own = next_own(&stack, 0);
		if (real == stack.frames.count)
			break;
		const struct td_backtrace_frame top = stack.frames.items[real];
		// A handler that has returned, as after raising its signal again, is not the cause.
		bool has_returned = step && top.is_handler && top.left_at == index + 1;
		*ret_is_found = own <= real && !has_returned;
		if (!*ret_is_found && (!top.has_entry || !top.entered_at))
			break;
		if (!*ret_is_found) {
			moment->is_interrupted |= top.is_handler;
			*ret_is_found = find_interrupted(&stack, &own);
			index = top.entered_at - 1;
		}
		if (*ret_is_found) {
			settle(moment, &stack, own, index);
			break;
		}
	}
	return NULL;
}

// TD_OUTSIDE if there is none.
static struct td_error *find_last_own(const struct td_replay_thread *thread, uint64_t index,
				      uint64_t *ret)
{
	*ret = TD_OUTSIDE;
	for (int look = 0; look < MAX_LOOKS && index != TD_OUTSIDE && *ret == TD_OUTSIDE; look++) {
		TD_CLEANUP(td_last_lines_deinit) struct td_last_lines lines = { .count = 1 };
		TD_TRY(td_last_lines_at(thread, index, &lines));
		if (lines.visits.count)
			*ret = lines.visits.items->index;
		index = lines.next;
	}
	return NULL;
}

// The calls do not lead to own code: it had returned, or a switch of stacks lies between.
static struct td_error *look_back(struct td_moment *moment, uint64_t floor)
{
	uint64_t last;
	TD_TRY(find_last_own(&moment->thread, moment->index, &last));
	size_t own = next_own(&moment->stack, 0);
	bool is_on_stack = own < moment->stack.frames.count &&
			   moment->stack.frames.items[own].entered_at >= floor;
	moment->frame = is_on_stack ? own : 0;
	moment->is_reached = is_on_stack;
	if (last == TD_OUTSIDE)
		return NULL;
	moment->index = last;
	if (is_on_stack)
		return NULL;
	TD_CLEANUP(td_backtrace_deinit) struct td_backtrace stack = { 0 };
	TD_TRY(read_stack(&moment->thread, last + 1, &stack));
	moment->is_interrupted = moment->is_reached = find_interrupted(&stack, &own);
	if (!moment->is_interrupted) {
		TD_TRY(read_stack(&moment->thread, last, &stack));
		own = next_own(&stack, 0);
	}
	if (own < stack.frames.count)
		settle(moment, &stack, own, last);
	return NULL;
}

struct td_error *td_moment_read_within(const struct td_replay_thread *thread, uint64_t floor,
				       uint64_t index, struct td_moment *moment)
{
	index = td_thread_clamp(thread, index);
	*moment = (struct td_moment){ *thread, index, moment->stack };
	TD_TRY(read_stack(&moment->thread, index, &moment->stack));
	if (!thread->instructions)
		return NULL;
	TD_TRY(follow_callers(moment, floor, index, &moment->is_reached));
	return moment->is_reached ? NULL : look_back(moment, floor);
}

struct td_error *td_moment_read(const struct td_replay_thread *thread, uint64_t index,
				struct td_moment *moment)
{
	return td_moment_read_within(thread, 0, index, moment);
}

struct td_error *td_moment_climb(struct td_moment *moment, bool *ret_has_moved)
{
	const struct td_backtrace_frame *frame = td_moment_frame(moment);
	size_t own = next_own(&moment->stack, moment->frame + 1);
	// After a switch of stacks, the call is not known, though the caller may be.
	*ret_has_moved = frame && own < moment->stack.frames.count &&
			 (own <= next_real(&moment->stack, moment->frame) || !frame->has_entry);
	if (*ret_has_moved)
		moment->frame = own;
	else if (frame && frame->has_entry && frame->entered_at)
		return follow_callers(moment, 0, frame->entered_at - 1, ret_has_moved);
	return NULL;
}
