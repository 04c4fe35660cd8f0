#include "trace/replay/stack/backtrace.h"

#include "trace/replay/cursor.h"
#include "trace/replay/own.h"
#include "trace/replay/places.h"
#include "trace/replay/stack/callers.h"

// A place in the code, at run time.
struct position {
	uint32_t block;
	uint64_t address;
};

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

struct td_error *td_backtrace_at(const struct td_replay_thread *thread, uint64_t index,
				 struct td_backtrace *backtrace)
{
	struct td_trace *trace = thread->trace;
	backtrace->at = index < thread->instructions ? index : TD_OUTSIDE;
	TD_CLEANUP(td_callers_deinit) struct td_callers callers = { 0 };
	TD_TRY(td_callers_at(thread, index, &callers));
	backtrace->is_complete = callers.is_complete;
	if (!callers.frames.count)
		return NULL;
	const struct td_real_frame *frame = callers.frames.items;
	struct position position = { frame->block, frame->address };
	struct td_place place;
	TD_TRY(find_place(trace, position, false, &place));
	backtrace->function = place.function;
	TD_TRY(add_frames(trace, &frame->call, position, &place, backtrace));
	TD_CLEANUP(td_map_free) struct td_map counts = { 0 };
	while (++frame <= td_vec_last(&callers.frames))
		TD_TRY(add_caller(trace, &frame->call, frame->block, frame->is_calling, &counts,
				  backtrace));
	return NULL;
}

void td_backtrace_deinit(struct td_backtrace *backtrace)
{
	td_vec_free(&backtrace->frames);
}
