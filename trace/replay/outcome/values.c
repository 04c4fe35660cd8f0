#include "trace/replay/outcome/values.h"

#include "base/text.h"

void td_failure_values_deinit(struct td_failure_values *values)
{
	td_vec_each (frame, &values->frames)
		td_argument_list_deinit(&frame->arguments);
	td_vec_free(&values->frames);
}

static bool is_last_of_thread(const struct td_failures *failures, const struct td_failure *failure)
{
	for (const struct td_failure *later = failure + 1; later <= td_vec_last(&failures->list);
	     later++)
		if (later->at.thread.tid == failure->at.thread.tid)
			return false;
	return true;
}

// A hang is shown at one point of its loop, and was stopped at any.
static bool is_same_call(const struct td_failure *failure, const struct td_backtrace_frame *then,
			 const struct td_backtrace_frame *now)
{
	return then->entered_at == now->entered_at && then->left_at == now->left_at &&
	       then->entry == now->entry &&
	       (then->address == now->address || failure->kind == TD_FAILURE_HANG);
}

// `real` is the place of a real frame in the stack. Those before it that are inlined go with it.
static struct td_error *read_frames(struct td_live_call *call, const struct td_backtrace *stack,
				    size_t real, struct td_failure_values *values)
{
	const struct td_backtrace_frame *frames = stack->frames.items;
	size_t count = 1;
	bool has_own = frames[real].is_own;
	for (; count <= real && frames[real - count].is_inlined; count++)
		has_own |= frames[real - count].is_own;
	if (has_own)
		TD_TRY(td_live_call_open(call));
	for (size_t i = 0; i < TD_MIN(count, call->scopes.functions.count); i++) {
		Dwarf_Die *function = &call->scopes.functions.items[i];
		const char *name = NULL;
		TD_CLEANUP(td_error_freep)
		struct td_error *err = td_die_names_get(&call->info->names, function, &name);
		if (err || (i && !td_text_equal(name, frames[real - i].function)))
			break;
		struct td_frame_values *frame = &values->frames.items[real - i];
		frame->is_known = frames[real - i].is_own;
		if (frame->is_known)
			TD_TRY(td_live_call_arguments(call, function, &frame->arguments));
	}
	return NULL;
}

// Only a crash and a hang are sure to be the end. After any other failure, the values are those of
// that moment only if own code is still in the call that reports it.
static bool has_lasted(const struct td_failure *failure, const struct td_live_frames *live)
{
	if (failure->kind == TD_FAILURE_CRASH || failure->kind == TD_FAILURE_HANG)
		return true;
	const struct td_backtrace_frame *shown = td_moment_frame(&failure->at);
	td_vec_each (frame, live)
		if (shown && is_same_call(failure, shown, &frame->traced))
			return true;
	return false;
}

struct td_error *td_failure_values_read(struct td_debug_info *info,
					const struct td_failures *failures,
					const struct td_failure *failure,
					struct td_failure_values *values)
{
	const struct td_replay_thread *thread = &failure->at.thread;
	if (!thread->trace || !td_memory_is_kept(thread->trace, thread->pid) ||
	    !is_last_of_thread(failures, failure))
		return NULL;
	TD_CLEANUP(td_kept_memory_close) struct td_kept_memory memory = { 0 };
	TD_TRY(td_kept_memory_open(&memory, thread->trace, thread->pid));
	TD_AUTO_VEC struct td_live_frames live = { 0 };
	TD_TRY(td_live_frames_find(info, &memory, thread, &live));
	if (!has_lasted(failure, &live))
		return NULL;
	values->has_fault_address = live.has_fault_address;
	values->fault_address = live.fault_address;
	const struct td_backtrace *stack = &failure->at.stack;
	TD_TRY(td_vec_resize(&values->frames, stack->frames.count));
	size_t next = 0;
	for (size_t i = 0; i < stack->frames.count; i++) {
		const struct td_backtrace_frame *frame = &stack->frames.items[i];
		size_t at = next;
		while (at < live.count && !is_same_call(failure, frame, &live.items[at].traced))
			at++;
		if (frame->is_inlined || at == live.count)
			continue;
		TD_CLEANUP(td_live_call_close)
		struct td_live_call call = { info, &memory, thread, &live.items[at],
					     td_vec_last(&live) };
		TD_TRY(read_frames(&call, stack, i, values));
		next = at + 1;
	}
	return NULL;
}
