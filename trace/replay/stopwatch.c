#include "trace/replay/stopwatch.h"

#include "trace/replay/time.h"

// How far to walk in search of the next timestamp, and rather than seek.
#define MAX_WALK (64 << 10)

bool td_thread_has_time(const struct td_replay_thread *thread)
{
	struct td_piece last;
	return thread->trace->bundle.clock.time_mult &&
	       td_piece_at(thread, thread->instructions - 1, &last) && last.tsc;
}

struct td_stopwatch td_stopwatch_make(const struct td_replay_thread *thread, enum td_timing timing)
{
	return (struct td_stopwatch){ timing,
				      { thread, TD_DECODE_TICKS, .skips_empty_pieces = true } };
}

void td_stopwatch_deinit(struct td_stopwatch *watch)
{
	td_cursor_deinit(&watch->cursor);
}

static struct td_error *find_segment(struct td_stopwatch *watch, uint64_t index)
{
	const struct td_replay_thread *thread = watch->cursor.thread;
	td_index_each (row, &thread->trace->db,
		       "SELECT start, tsc FROM pieces WHERE thread = ? AND start <= ?"
		       " AND NOT continues ORDER BY start DESC, number DESC LIMIT 1",
		       thread->id, index) {
		watch->from = td_index_u64(&row, 0);
		watch->from_tsc = td_index_u64(&row, 1);
	}
	td_index_each (row, &thread->trace->db,
		       "SELECT start, tsc FROM pieces WHERE thread = ? AND start > ?"
		       " AND NOT continues ORDER BY start, number",
		       thread->id, index) {
		watch->to = td_index_u64(&row, 0);
		watch->to_tsc = td_index_u64(&row, 1);
		return NULL;
	}
	watch->to = thread->instructions;
	return td_time_of(thread, watch->to - 1, &watch->to_tsc);
}

static bool is_pause(const struct td_mark *mark)
{
	return mark->kind == TD_MARK_DISABLE || mark->kind == TD_MARK_SUSPEND ||
	       mark->kind == TD_MARK_ERROR;
}

// From the block that was taken last, to the first with another time.
static struct td_error *walk_to_tick(struct td_stopwatch *watch)
{
	struct td_cursor *cursor = &watch->cursor;
	struct td_cursor_item item;
	bool paused = false;
	watch->from = watch->to;
	watch->from_tsc = watch->to_tsc = td_cursor_tsc(cursor);
	do {
		TD_TRY(td_cursor_next(cursor, &item));
		if (item.mark)
			paused |= is_pause(item.mark);
		else if (item.block)
			watch->to_tsc = td_cursor_tsc(cursor);
	} while (item.mark || (item.block && watch->to_tsc == watch->from_tsc &&
			       item.index - watch->from < MAX_WALK));
	watch->to = item.index;
	watch->is_ahead = item.block != TD_NO_BLOCK;
	if (paused || watch->timing == TD_TIMING_EXACT)
		watch->to_tsc = watch->from_tsc;
	return NULL;
}

static struct td_error *find_ticks(struct td_stopwatch *watch, uint64_t index)
{
	if (!watch->is_ahead || index - watch->to > MAX_WALK) {
		struct td_cursor_item item;
		TD_TRY(td_cursor_block_at(&watch->cursor, index, &item));
		watch->to = item.index;
		watch->is_ahead = item.block != TD_NO_BLOCK;
	}
	while (watch->is_ahead && watch->to <= index)
		TD_TRY(walk_to_tick(watch));
	if (index < watch->from || index >= watch->to)
		return td_error_new(TD_INTERNAL, "the trace is shorter than its index says");
	return NULL;
}

struct td_error *td_stopwatch_read(struct td_stopwatch *watch, uint64_t index, uint64_t *ret_ns)
{
	const struct td_replay_thread *thread = watch->cursor.thread;
	index = TD_MIN(index, thread->instructions - 1);
	if (index >= watch->to)
		TD_TRY(watch->timing == TD_TIMING_ESTIMATED ? find_segment(watch, index) :
							      find_ticks(watch, index));
	uint64_t tsc = watch->from_tsc;
	if (tsc && watch->to_tsc > tsc)
		tsc += (uint64_t)((unsigned __int128)(watch->to_tsc - tsc) * (index - watch->from) /
				  (watch->to - watch->from));
	*ret_ns = tsc ? td_clock_to_ns(&thread->trace->bundle.clock, tsc) : 0;
	return NULL;
}
