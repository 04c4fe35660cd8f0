#include "trace/replay/stack/callers.h"

#include "trace/replay/cursor.h"
#include "trace/replay/goroutines.h"
#include "trace/replay/instruction.h"
#include "trace/replay/stack/frames.h"

static struct td_error *add_innermost(const struct td_replay_thread *thread, uint64_t index,
				      const struct td_closed_frame *call,
				      struct td_callers *callers)
{
	struct td_real_frame frame = { *call };
	TD_TRY(td_thread_address(thread, index, &frame.block, &frame.address));
	return td_vec_push(&callers->frames, frame);
}

// Adds the callers that a goroutine had before it came to this stretch.
static struct td_error *add_parked(struct td_trace *trace, const struct td_stretch *stretch,
				   struct td_callers *callers)
{
	uint32_t stack = stretch->callers;
	while (stack < TD_NO_CALLERS) {
		const struct td_parked_caller *parked = &trace->goroutines->callers.items[stack];
		const struct td_block *site = td_trace_block(trace, parked->site);
		struct td_real_frame frame = {
			.call = { { stretch->start }, stretch->era_end },
			.address = parked->is_interrupted ? td_block_last_address(site) :
							    td_block_end(site),
			.block = parked->site,
			.is_calling = !parked->is_interrupted,
		};
		TD_TRY(td_vec_push(&callers->frames, frame));
		stack = parked->outer;
	}
	callers->is_complete = stack == TD_NO_CALLERS;
	return NULL;
}

// The stretch with which the thread's frames at `index` began, or NULL.
static struct td_error *find_stretch(const struct td_replay_thread *thread, uint64_t index,
				     const struct td_stretch **ret)
{
	const struct td_goroutines *goroutines = NULL;
	TD_TRY(td_goroutines_get(thread->trace, &goroutines));
	const struct td_stretch *stretch = td_stretch_before(goroutines, thread->id, index);
	*ret = stretch && index < stretch->era_end ? stretch : NULL;
	return NULL;
}

struct td_error *td_callers_at(const struct td_replay_thread *thread, uint64_t index,
			       struct td_callers *callers)
{
	TD_AUTO_VEC struct td_calls calls = { 0 };
	TD_TRY(td_frames_collect(thread, &(struct td_call_filter){ index, index + 1 }, &calls,
				 &callers->is_complete));
	if (!calls.count)
		return NULL;
	TD_TRY(add_innermost(thread, index, td_vec_last(&calls), callers));
	const struct td_stretch *stretch = NULL;
	if (!callers->is_complete)
		TD_TRY(find_stretch(thread, index, &stretch));
	// Go's scheduler has a stack of its own, and the goroutine that it has left is no caller.
	uint64_t left_at = stretch && stretch->state != TD_GOROUTINE_RUNNING ?
				   stretch->start + stretch->count :
				   TD_OUTSIDE;
	for (const struct td_closed_frame *call = td_vec_last(&calls); call > calls.items; call--) {
		struct td_real_frame frame = { call[-1], call->frame.resume,
					       call->frame.site ?: call[-1].frame.revealed_at,
					       call->frame.kind < TD_FRAME_HANDLER };
		callers->is_complete |= call->frame.start == left_at;
		if (!frame.block || call->frame.start == left_at)
			return NULL;
		if (frame.is_calling)
			frame.address = td_block_end(td_trace_block(thread->trace, frame.block));
		TD_TRY(td_vec_push(&callers->frames, frame));
	}
	return stretch ? add_parked(thread->trace, stretch, callers) : NULL;
}

void td_callers_deinit(struct td_callers *callers)
{
	td_vec_free(&callers->frames);
}
