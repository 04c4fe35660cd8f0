// If a frame has been where it stands before, all that it ran since then is a loop.
#include "trace/replay/outcome/loops.h"

#include "base/text.h"
#include "trace/replay/cursor.h"
#include "trace/replay/places.h"

struct step {
	uint32_t block;
	uint32_t age; // the instructions from its first one on
};

// A TD_VEC, newest first.
struct history {
	struct step *items;
	size_t count, capacity;
};

static struct td_error *add_history(const struct td_replay_thread *thread, uint64_t first,
				    uint64_t last, struct history *history)
{
	uint32_t age = history->count ? td_vec_last(history)->age : 0;
	TD_AUTO_CURSOR struct td_cursor cursor = { thread, .skips_empty_pieces = true };
	TD_TRY(td_cursor_seek_past(&cursor, last));
	while (age < TD_LOOP_WINDOW && cursor.index > first) {
		struct td_cursor_item item;
		TD_TRY(td_cursor_previous(&cursor, &item));
		if (td_cursor_item_is_end(&item))
			break;
		if (item.mark)
			continue;
		age += td_trace_block(thread->trace, item.block)->count;
		TD_TRY(td_vec_push(history, (struct step){ item.block, age }));
	}
	return NULL;
}

static struct td_error *add_goroutine_history(const struct td_goroutines *goroutines,
					      const struct td_goroutine *goroutine,
					      struct history *history)
{
	TD_AUTO_VEC TD_VEC(const struct td_stretch *) stretches = { 0 };
	td_goroutine_each_stretch (stretch, goroutines, goroutine)
		TD_TRY(td_vec_push(&stretches, stretch));
	while (stretches.count && (!history->count || td_vec_last(history)->age < TD_LOOP_WINDOW)) {
		const struct td_stretch *stretch = stretches.items[--stretches.count];
		TD_TRY(add_history(&goroutines->threads.items[stretch->thread], stretch->start,
				   stretch->start + stretch->count - 1, history));
	}
	return NULL;
}

// The line of `frame`'s function that an instruction belongs to, or 0. `ret_within` is false if it
// lies outside that function, which then is an inlined one.
static struct td_error *find_line(struct td_trace *trace, const struct td_block *block,
				  uint64_t address, const struct td_backtrace_frame *frame,
				  uint32_t *ret, bool *ret_within)
{
	const struct td_region *region = td_trace_region(trace, block);
	struct td_place place;
	TD_TRY(td_place_find(trace, region->module, address - region->bias, &place));
	*ret_within = !frame->is_inlined;
	for (struct td_inlining level = { .parent = place.inlining }; level.parent;) {
		TD_TRY(td_place_inlining(trace, level.parent, &level));
		if (frame->is_inlined && td_text_equal(level.function, frame->function)) {
			*ret_within = true;
			break;
		}
		place.file = level.call_file;
		place.line = level.call_line;
	}
	*ret = *ret_within && td_text_equal(place.file, frame->file) ? place.line : 0;
	return NULL;
}

// Clears `is_found` if the block's branch is not the frame's.
static struct td_error *add_lines(struct td_trace *trace, const struct td_block *block,
				  const struct td_backtrace_frame *frame, struct td_loop *loop)
{
	uint64_t address = block->address;
	for (unsigned i = 0; i < block->count; address += block->lengths[i++]) {
		uint32_t line = 0;
		TD_TRY(find_line(trace, block, address, frame, &line, &loop->is_found));
		if (line)
			loop->first_line = TD_MIN(loop->first_line ?: line, line);
		loop->last_line = TD_MAX(loop->last_line, line);
	}
	return NULL;
}

static struct td_error *find_in_frame(struct td_trace *trace, const struct history *history,
				      const struct td_backtrace_frame *frame, uint64_t age,
				      struct td_loop *loop)
{
	const struct step *newest = NULL, *oldest = NULL;
	td_vec_each (step, history) {
		const struct td_block *block = td_trace_block(trace, step->block);
		if (step->age <= age && frame->address - block->address < block->size) {
			newest = newest ?: step;
			oldest = step;
		}
	}
	if (!newest)
		return NULL;
	// A loop that only jumps is recorded for one round.
	const struct td_block *anchor = td_trace_block(trace, newest->block);
	loop->is_found = oldest != newest ||
			 (anchor->exit == TD_EXIT_JUMP && anchor->target == anchor->address);
	TD_CLEANUP(td_map_free) struct td_map seen = { 0 };
	for (const struct step *step = newest; loop->is_found && (step < oldest || step == newest);
	     step++) {
		const struct td_block *block = td_trace_block(trace, step->block);
		if (block->function != anchor->function ||
		    td_map_get(&seen, step->block) != TD_NONE)
			continue;
		TD_TRY(td_map_put(&seen, step->block, true));
		TD_TRY(add_lines(trace, block, frame, loop));
	}
	return NULL;
}

struct td_error *td_loop_find(const struct td_replay_thread *thread,
			      const struct td_goroutine *goroutine,
			      const struct td_backtrace *stack, uint64_t min_age,
			      struct td_loop *ret)
{
	TD_AUTO_VEC struct history history = { 0 };
	if (goroutine)
		TD_TRY(add_goroutine_history(thread->trace->goroutines, goroutine, &history));
	else
		TD_TRY(add_history(thread, 0, stack->at, &history));
	*ret = (struct td_loop){ 0 };
	for (size_t i = 0; history.count && i < stack->frames.count && !ret->is_found; i++) {
		const struct td_backtrace_frame *frame = &stack->frames.items[i];
		uint64_t age = frame->has_entry ? stack->at + 1 - frame->entered_at : UINT64_MAX;
		bool only_jumps = !i && td_trace_block(thread->trace, history.items->block)->exit ==
						TD_EXIT_JUMP;
		struct td_loop loop = { .frame = i };
		if (frame->is_own && (age >= min_age || only_jumps))
			TD_TRY(find_in_frame(thread->trace, &history, frame, age, &loop));
		if (loop.is_found)
			*ret = loop;
	}
	return NULL;
}
