#include "trace/replay/stack/frames.h"

#include "trace/replay/cursor.h"

struct replay {
	const struct td_call_filter *filter;
	struct td_calls *calls;
	uint64_t checkpoint; // the latest that was passed
};

static struct td_error *take_call(struct td_stack *stack, const struct td_closed_frame *call)
{
	const struct replay *replay = stack->context;
	uint64_t start = call->frame.start;
	bool has_row = start < replay->checkpoint || call->end - start >= TD_LONG_CALL;
	if (has_row || start >= replay->filter->end || call->end <= replay->filter->start)
		return NULL;
	return td_vec_push(replay->calls, *call);
}

// Takes the block of `item`, and those that follow it without a mark. Most cannot move the stack.
static struct td_error *take_run(struct td_stack *stack, struct td_cursor *cursor,
				 const struct td_cursor_item *item)
{
	TD_TRY(td_stack_step(stack, item->index, item->block));
	const struct td_block *blocks = stack->blocks->items;
	const uint32_t *end, *next = td_cursor_take_blocks(cursor, &end);
	for (; next < end; next++) {
		const struct td_block *from = &blocks[stack->last_block], *to = &blocks[*next];
		if (td_exit_moves_stack(from->exit) || from->function != to->function)
			TD_TRY(td_stack_step(stack, cursor->index, *next));
		stack->last_block = *next;
		cursor->index += to->count;
	}
	return NULL;
}

// The level of the innermost frame at the range's last instruction that has a row.
static int64_t find_known_level(const struct replay *replay)
{
	int64_t level = INT64_MIN;
	td_vec_each (call, replay->calls) {
		if (call->end >= replay->filter->end)
			level = TD_MAX(level, call->level);
	}
	return level;
}

// Past the range: whether the frames above that one have closed. Its callers have rows too.
static bool is_all_known(const struct td_stack *stack, int64_t level, uint64_t end)
{
	if (level < stack->floor)
		return false;
	uint64_t above = (uint64_t)(level - stack->floor) + 1;
	return above >= stack->frames.count || stack->frames.items[above].start >= end;
}

// Goes on at most to the first checkpoint after the range: any frame that is open there has a row.
static struct td_error *replay_stack(const struct td_replay_thread *thread, struct td_stack *stack,
				     struct replay *replay)
{
	struct td_index_db *db = &thread->trace->db;
	int64_t known_level = find_known_level(replay);
	TD_TRY(td_stack_rows_restore(db, stack, replay->filter->start, replay->calls,
				     &replay->checkpoint));
	uint64_t next = td_stack_rows_next_checkpoint(db, thread->id, replay->checkpoint);
	TD_AUTO_CURSOR struct td_cursor cursor = { thread };
	struct td_piece piece;
	if (replay->checkpoint && td_piece_at(thread, replay->checkpoint, &piece))
		TD_TRY(td_cursor_enter(&cursor, &piece));
	else
		TD_TRY(td_cursor_seek(&cursor, 0));
	while (cursor.index < thread->instructions) {
		if (cursor.index >= replay->filter->end &&
		    (cursor.index == next || is_all_known(stack, known_level, replay->filter->end)))
			return NULL;
		if (cursor.index == next) {
			replay->checkpoint = next;
			next = td_stack_rows_next_checkpoint(db, thread->id, next);
		}
		// After one gap, more of them change nothing.
		cursor.skips_empty_pieces = stack->pause == TD_PAUSE_GAP;
		struct td_cursor_item item;
		TD_TRY(td_cursor_next(&cursor, &item));
		if (td_cursor_item_is_end(&item))
			break;
		if (item.mark)
			td_stack_pause(stack, td_pause_of(item.mark), item.mark->address);
		else
			TD_TRY(take_run(stack, &cursor, &item));
	}
	return td_stack_finish(stack, cursor.index);
}

static int compare_calls(const void *a, const void *b)
{
	const struct td_closed_frame *x = a, *y = b;
	return TD_COMPARE(x->frame.start, y->frame.start) ?: TD_COMPARE(x->level, y->level);
}

struct td_error *td_frames_collect(const struct td_replay_thread *thread,
				   const struct td_call_filter *filter, struct td_calls *calls,
				   bool *ret_complete)
{
	struct replay replay = { filter, calls };
	TD_CLEANUP(td_stack_deinit)
	struct td_stack stack = {
		.blocks = &thread->trace->source.blocks,
		.thread = thread->id,
		.report_length = filter->min_instructions,
		.report = take_call,
		.context = &replay,
	};
	calls->count = 0;
	if (filter->start < TD_MIN(filter->end, thread->instructions)) {
		TD_TRY(td_stack_rows_read_calls(&thread->trace->db, &stack, filter, calls));
		if (filter->min_instructions < TD_LONG_CALL)
			TD_TRY(replay_stack(thread, &stack, &replay));
	}
	// An era now comes just before its frames.
	td_vec_sort(calls, compare_calls);
	if (ret_complete)
		*ret_complete = calls->count && calls->items[0].frame.entered;
	size_t kept = 0;
	int64_t floor = 0;
	td_vec_each (call, calls) {
		if (call->frame.kind == TD_FRAME_ERA) {
			floor = call->level + 1;
			continue;
		}
		call->level -= floor;
		calls->items[kept++] = *call;
	}
	calls->count = kept;
	return NULL;
}
