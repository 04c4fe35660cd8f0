#include "trace/replay/stack/backtrace.h"

#include "trace/replay/cursor.h"
#include "trace/replay/goroutines.h"
#include "trace/replay/own.h"
#include "trace/replay/places.h"
#include "trace/replay/stack/frames.h"

// A place in the code, at run time.
struct position {
	uint32_t block;
	uint64_t address;
};

static struct td_error *position_at(const struct td_replay_thread *thread, uint64_t index,
				    struct position *ret)
{
	TD_AUTO_CURSOR struct td_cursor cursor = { thread, .skips_empty_pieces = true };
	struct td_cursor_item item;
	TD_TRY(td_cursor_block_at(&cursor, index, &item));
	const struct td_block *block = td_trace_block(thread->trace, item.block);
	*ret = (struct position){ item.block, block->address };
	for (uint64_t i = item.index; i < index && item.block; i++)
		ret->address += block->lengths[i - item.index];
	return NULL;
}

// Whether any of the next `count` frames is wanted.
static bool wants_frames(const struct td_backtrace *backtrace, uint64_t count)
{
	return backtrace->depth + count > backtrace->skip &&
	       backtrace->frames.count < backtrace->limit;
}

static struct td_error *add_frame(struct td_backtrace *backtrace, struct td_backtrace_frame frame)
{
	bool is_wanted = wants_frames(backtrace, 1);
	backtrace->depth++;
	return is_wanted ? td_vec_push(&backtrace->frames, frame) : NULL;
}

// Adds a real frame, after those inlined at its position.
static struct td_error *add_frames(struct td_trace *trace, const struct td_closed_frame *call,
				   struct position position, const struct td_place *place,
				   struct td_backtrace *backtrace)
{
	const struct td_region *region =
		td_trace_region(trace, td_trace_block(trace, position.block));
	struct td_backtrace_frame frame = {
		.module = place->module,
		.file = place->file,
		.line = place->line,
		.address = position.address,
		.offset = position.address - region->bias,
		.entry = place->entry,
		.is_inlined = true,
		.has_entry = call->frame.entered,
		.entered_at = call->frame.start,
		.left_at = call->end,
	};
	for (struct td_inlining level = { .parent = place->inlining }; level.parent;) {
		TD_TRY(td_place_inlining(trace, level.parent, &level));
		frame.function = level.function;
		frame.is_own = td_is_own_frame(trace, region->module, frame.file, frame.function);
		TD_TRY(add_frame(backtrace, frame));
		frame.file = level.call_file;
		frame.line = level.call_line;
	}
	frame.function = place->function;
	frame.is_own = td_is_own_frame(trace, region->module, frame.file, frame.function);
	// Compilers give some of a function's instructions no line.
	if (!frame.file && frame.function)
		TD_TRY(td_is_own_function(trace, region->module, place->entry, &frame.is_own));
	frame.is_inlined = false;
	frame.is_handler = call->frame.kind == TD_FRAME_HANDLER;
	return add_frame(backtrace, frame);
}

// The index has lines only for code that ran, and for a byte on either side. A call from before
// the trace began is found by its last byte.
static struct td_error *find_place(struct td_trace *trace, struct position position, bool is_caller,
				   struct td_place *ret)
{
	const struct td_block *block = td_trace_block(trace, position.block);
	const struct td_region *region = td_trace_region(trace, block);
	uint64_t address = is_caller ? td_block_end(block) - 1 : position.address;
	return td_place_find(trace, region->module, address - region->bias, ret);
}

// Adds the frames of `call`, which waits at the end of block `site`. A deep stack has the same few
// sites again and again, so `counts` keeps how many frames each makes.
static struct td_error *add_caller(struct td_trace *trace, const struct td_closed_frame *call,
				   uint32_t site, bool is_caller, struct td_map *counts,
				   struct td_backtrace *backtrace)
{
	uint64_t key = (uint64_t)site << 1 | is_caller, before = backtrace->depth;
	uint32_t count = td_map_get(counts, key);
	if (count != TD_NONE && !wants_frames(backtrace, count)) {
		backtrace->depth += count;
		return NULL;
	}
	struct position position = { site, td_block_last_address(td_trace_block(trace, site)) };
	struct td_place place;
	TD_TRY(find_place(trace, position, is_caller, &place));
	TD_TRY(add_frames(trace, call, position, &place, backtrace));
	return td_map_put(counts, key, (uint32_t)(backtrace->depth - before));
}

// Adds the callers that a goroutine had before it came to this stretch.
static struct td_error *add_parked_callers(struct td_trace *trace, const struct td_stretch *stretch,
					   struct td_map *counts, struct td_backtrace *backtrace)
{
	const struct td_closed_frame call = { { stretch->start }, stretch->era_end };
	uint32_t stack = stretch->callers;
	while (stack < TD_NO_CALLERS) {
		const struct td_parked_caller *caller = &trace->goroutines->callers.items[stack];
		TD_TRY(add_caller(trace, &call, caller->site, !caller->is_interrupted, counts,
				  backtrace));
		stack = caller->outer;
	}
	backtrace->is_complete = stack == TD_NO_CALLERS;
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

struct td_error *td_backtrace_at(const struct td_replay_thread *thread, uint64_t index,
				 struct td_backtrace *backtrace)
{
	struct td_trace *trace = thread->trace;
	backtrace->at = index < thread->instructions ? index : TD_OUTSIDE;
	TD_AUTO_VEC struct td_calls calls = { 0 };
	TD_TRY(td_frames_collect(thread, &(struct td_call_filter){ index, index + 1 }, &calls,
				 &backtrace->is_complete));
	if (!calls.count)
		return NULL;
	struct position position;
	struct td_place place;
	TD_TRY(position_at(thread, index, &position));
	TD_TRY(find_place(trace, position, false, &place));
	backtrace->function = place.function;
	TD_TRY(add_frames(trace, td_vec_last(&calls), position, &place, backtrace));
	TD_CLEANUP(td_map_free) struct td_map counts = { 0 };
	const struct td_stretch *stretch = NULL;
	if (!backtrace->is_complete)
		TD_TRY(find_stretch(thread, index, &stretch));
	// Go's scheduler has a stack of its own, and the goroutine that it has left is no caller.
	uint64_t left_at = stretch && stretch->state != TD_GOROUTINE_RUNNING ?
				   stretch->start + stretch->count :
				   TD_OUTSIDE;
	for (const struct td_closed_frame *call = td_vec_last(&calls); call > calls.items; call--) {
		uint32_t site = call->frame.site ?: call[-1].frame.revealed_at;
		backtrace->is_complete |= call->frame.start == left_at;
		if (!site || call->frame.start == left_at)
			return NULL;
		TD_TRY(add_caller(trace, call - 1, site, call->frame.kind < TD_FRAME_HANDLER,
				  &counts, backtrace));
	}
	return stretch ? add_parked_callers(trace, stretch, &counts, backtrace) : NULL;
}

void td_backtrace_deinit(struct td_backtrace *backtrace)
{
	td_vec_free(&backtrace->frames);
}
