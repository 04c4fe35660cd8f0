#include "trace/replay/debugger/leap.h"

#include "base/text.h"
#include "trace/replay/instruction.h"
#include "trace/replay/search/find.h"
#include "trace/replay/stack/frames.h"

// A PLT's stub and its first entry, the resolver, and a few functions that only jump on.
#define MAX_STUBS 8

struct td_error *td_leap_leave_range(const struct td_replay_thread *thread, uint64_t from,
				     uint64_t start, uint64_t end, uint64_t *ret)
{
	TD_AUTO_CURSOR struct td_cursor cursor = { thread, .skips_empty_pieces = true };
	struct td_cursor_item item;
	TD_TRY(td_cursor_block_at(&cursor, from, &item));
	while (!td_cursor_item_is_end(&item)) {
		const struct td_block *block = td_trace_block(thread->trace, item.block);
		bool is_inside =
			item.mark || (block->address >= start && td_block_end(block) <= end);
		uint64_t address = block->address;
		for (unsigned i = 0; !is_inside && i < block->count;
		     address += block->lengths[i++]) {
			*ret = item.index + i;
			if (*ret > from && (address < start || address >= end))
				return NULL;
		}
		if (!item.mark && (td_exit_is_call(block->exit) || block->exit == TD_EXIT_RETURN))
			break;
		TD_TRY(td_cursor_next(&cursor, &item));
	}
	*ret = cursor.index < thread->instructions ? cursor.index : TD_OUTSIDE;
	return NULL;
}

static struct td_error *frames_at(const struct td_replay_thread *thread, uint64_t index,
				  struct td_calls *calls)
{
	return td_frames_collect(thread, &(struct td_call_filter){ index, index + 1 }, calls, NULL);
}

static bool holds(const struct td_closed_frame *call, uint64_t index)
{
	return index >= call->frame.start && index < call->end;
}

// How many of the outermost frames hold `index` too.
static size_t count_shared(const struct td_calls *calls, uint64_t index)
{
	size_t count = calls->count;
	while (count && !holds(&calls->items[count - 1], index))
		count--;
	return count;
}

static struct td_error *find_place(const struct td_replay_thread *thread, uint64_t index,
				   uint64_t *ret_address, struct td_place *ret)
{
	uint32_t block = TD_NO_BLOCK;
	TD_TRY(td_thread_address(thread, index, &block, ret_address));
	const struct td_region *region =
		td_trace_region(thread->trace, td_trace_block(thread->trace, block));
	return td_place_find(thread->trace, region->module, *ret_address - region->bias, ret);
}

// Follows tail calls from the innermost of `calls` to the first with lines. Else TD_OUTSIDE.
static struct td_error *find_entry(const struct td_leap *leap, struct td_calls *calls,
				   uint64_t index, uint64_t *ret)
{
	size_t depth = calls->count;
	*ret = TD_OUTSIDE;
	for (int i = 0; i < MAX_STUBS && calls->count == depth; i++) {
		struct td_place place;
		TD_TRY(find_place(leap->thread, index, &(uint64_t){ 0 }, &place));
		bool is_found =
			place.line && !td_starts_with(place.function ?: "", "_dl_runtime_resolve");
		if (is_found)
			*ret = index;
		index = td_vec_last(calls)->end;
		if (is_found || leap->direction == TD_BACKWARD ||
		    !holds(&calls->items[depth - 2], index))
			break;
		TD_TRY(frames_at(leap->thread, index, calls));
	}
	return NULL;
}

struct td_error *td_leap_pass_call(const struct td_leap *leap, uint64_t index, uint64_t *ret)
{
	uint64_t before = leap->direction == TD_BACKWARD ? index + 1 : index - 1;
	TD_AUTO_VEC struct td_calls calls = { 0 }, former = { 0 };
	TD_TRY(frames_at(leap->thread, index, &calls));
	size_t depth = calls.count, shared = count_shared(&calls, before);
	*ret = index;
	if (!shared || shared == depth)
		return NULL;
	// A tail call, or a handler's return to its restorer, stays at one level.
	TD_TRY(frames_at(leap->thread, before, &former));
	if (former.count > shared)
		return NULL;
	if (leap->unit == TD_STEP_LINE && calls.items[shared].frame.kind == TD_FRAME_CALL) {
		TD_TRY(find_entry(leap, &calls, index, ret));
		if (*ret != TD_OUTSIDE)
			return NULL;
	}
	return td_step_out(leap->thread, index, depth - shared - 1, leap->direction, ret);
}

// The innermost real frame at an instruction, and the debugger's place in it.
struct home {
	const struct td_leap *leap;
	uint64_t from;
	struct td_calls calls;
	size_t depth;
	struct td_closed_frame call;
	uint64_t address;
	uint32_t inlining, inlined; // the debugger's level, and how deep that is
	struct td_inlining line;    // its position, as the call of what is inlined there
	bool wants_other_lines;	    // as exits; or only what is outside of that level
};

static void home_deinit(struct home *home)
{
	td_vec_free(&home->calls);
}

// Where a place is at an inlined level. If it is outside of that, `parent` is another.
static struct td_error *lift(struct td_trace *trace, const struct td_place *place,
			     uint32_t inlining, struct td_inlining *ret)
{
	*ret = (struct td_inlining){ NULL, place->file, place->line, place->inlining };
	while (ret->parent && ret->parent != inlining)
		TD_TRY(td_place_inlining(trace, ret->parent, ret));
	return NULL;
}

// Leaves `depth` at 0 if the instruction has no frame.
static struct td_error *find_home(struct home *home)
{
	const struct td_replay_thread *thread = home->leap->thread;
	TD_TRY(frames_at(thread, home->from, &home->calls));
	home->depth = home->calls.count;
	if (!home->depth)
		return NULL;
	home->call = *td_vec_last(&home->calls);
	struct td_place place;
	TD_TRY(find_place(thread, home->from, &home->address, &place));
	TD_AUTO_VEC TD_VEC(uint32_t) levels = { 0 };
	for (struct td_inlining level = { .parent = place.inlining }; level.parent;) {
		TD_TRY(td_vec_push(&levels, level.parent));
		TD_TRY(td_place_inlining(thread->trace, level.parent, &level));
	}
	home->inlined = TD_MIN((uint32_t)levels.count, home->leap->inlined);
	home->inlining = home->inlined ? levels.items[levels.count - home->inlined] : 0;
	return lift(thread->trace, &place, home->inlining, &home->line);
}

static struct td_error *is_exit(void *context, uint32_t module, uint64_t address, bool *ret)
{
	const struct home *home = context;
	struct td_trace *trace = home->leap->thread->trace;
	const struct td_function *own = &trace->source.blocks.functions[home->call.frame.function];
	struct td_functions *functions = NULL;
	*ret = home->leap->unit == TD_STEP_LINE;
	if (module != own->module)
		return NULL;
	TD_TRY(td_codemap_functions(&trace->source.code, module, &functions));
	if (td_functions_find(functions, address).function != own->number)
		return NULL;
	struct td_place place;
	struct td_inlining line;
	TD_TRY(td_place_find(trace, module, address, &place));
	TD_TRY(lift(trace, &place, *ret ? place.inlining : home->inlining, &line));
	*ret = line.parent != home->inlining ||
	       (home->wants_other_lines &&
		(line.call_line != home->line.call_line || line.call_file != home->line.call_file));
	return NULL;
}

// The nearest match in [start, end) that is in the frame itself, and not in a recursive call.
static struct td_error *find_in_frame(struct home *home, const struct td_target *target,
				      uint64_t start, uint64_t end, enum td_direction direction,
				      uint64_t *ret)
{
	TD_CLEANUP(td_matcher_deinit) struct td_matcher matcher = { home->leap->thread, target, 1 };
	for (;;) {
		TD_TRY(td_find_nearest(&matcher, start, end, direction, ret));
		if (*ret == TD_OUTSIDE || home->leap->unit == TD_STEP_LINE)
			return NULL;
		TD_TRY(frames_at(home->leap->thread, *ret, &home->calls));
		if (home->calls.count <= home->depth)
			return NULL;
		if (direction == TD_FORWARD)
			start = home->calls.items[home->depth].end;
		else
			end = home->calls.items[home->depth].frame.start;
	}
}

// TD_OUTSIDE if the real frame is left first.
static struct td_error *find_exit(struct home *home, uint64_t *ret)
{
	TD_CLEANUP(td_target_deinit) struct td_target exits = { 0 };
	TD_TRY(td_target_code(&exits, home->leap->thread->trace, is_exit, home));
	if (home->leap->direction == TD_BACKWARD)
		return find_in_frame(home, &exits, home->call.frame.start, home->from, TD_BACKWARD,
				     ret);
	return find_in_frame(home, &exits, home->from + 1, home->call.end, TD_FORWARD, ret);
}

struct td_error *td_leap_pass_loop(const struct td_leap *leap, uint64_t from, uint64_t *ret)
{
	TD_CLEANUP(home_deinit) struct home home = { leap, from, .wants_other_lines = true };
	TD_TRY(find_home(&home));
	*ret = from;
	if (!home.depth)
		return NULL;
	uint64_t exit = TD_OUTSIDE;
	TD_TRY(find_exit(&home, &exit));
	TD_CLEANUP(td_target_deinit) struct td_target here = { 0 };
	TD_TRY(td_target_addresses(&here, leap->thread->trace, &home.address, 1));
	if (leap->direction == TD_BACKWARD)
		TD_TRY(find_in_frame(&home, &here,
				     exit == TD_OUTSIDE ? home.call.frame.start : exit, from,
				     TD_FORWARD, ret));
	else
		TD_TRY(find_in_frame(&home, &here, from, TD_MIN(exit, home.call.end), TD_BACKWARD,
				     ret));
	*ret = *ret == TD_OUTSIDE ? from : *ret;
	return NULL;
}

struct td_error *td_leap_to_line_start(const struct td_leap *leap, uint64_t from, uint64_t *ret)
{
	TD_CLEANUP(home_deinit) struct home home = { leap, from, .wants_other_lines = true };
	uint64_t exit = TD_OUTSIDE;
	TD_TRY(find_home(&home));
	if (home.depth)
		TD_TRY(find_exit(&home, &exit));
	*ret = from;
	if (exit == TD_OUTSIDE)
		return NULL;
	// The line before may end in a call.
	TD_TRY(td_leap_pass_call(&(struct td_leap){ leap->thread, TD_FORWARD, TD_STEP_OVER },
				 exit + 1, ret));
	*ret = TD_MIN(*ret, from);
	return NULL;
}

struct td_error *td_leap_out(const struct td_leap *leap, uint64_t from, uint64_t up, uint64_t *ret)
{
	if (!leap->inlined)
		return td_step_out(leap->thread, from, up, leap->direction, ret);
	*ret = from;
	if (up)
		TD_TRY(td_step_out(leap->thread, from, up - 1, leap->direction, ret));
	if (*ret == TD_OUTSIDE)
		return NULL;
	TD_CLEANUP(home_deinit) struct home home = { leap, *ret };
	TD_TRY(find_home(&home));
	// The call may have been the last of the inlined code.
	if (up && home.inlined < leap->inlined)
		return NULL;
	*ret = TD_OUTSIDE;
	if (home.inlining)
		TD_TRY(find_exit(&home, ret));
	return *ret == TD_OUTSIDE ? td_step_out(leap->thread, home.from, 0, leap->direction, ret) :
				    NULL;
}
