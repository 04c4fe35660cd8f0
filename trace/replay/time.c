#include "trace/replay/time.h"

#include "trace/replay/cursor.h"

struct td_error *td_time_of(const struct td_replay_thread *thread, uint64_t index,
			    uint64_t *ret_tsc)
{
	TD_AUTO_CURSOR struct td_cursor cursor = { thread, TD_DECODE_TICKS,
						   .skips_empty_pieces = true };
	struct td_cursor_item item;
	TD_TRY(td_cursor_block_at(&cursor, index, &item));
	*ret_tsc = td_cursor_item_is_end(&item) ? 0 : td_cursor_tsc(&cursor);
	return NULL;
}

// Without a clock, times are TSCs.
static uint64_t to_time(const struct td_clock *clock, uint64_t tsc)
{
	return clock ? td_clock_to_ns(clock, tsc) : tsc;
}

// Decodes only if the index leaves it open.
static struct td_error *is_earlier(const struct td_replay_thread *thread, uint64_t index,
				   const struct td_clock *clock, uint64_t time, bool *ret)
{
	struct td_piece piece = { 0 };
	td_piece_at(thread, index, &piece);
	uint64_t tsc = piece.tsc;
	if (!tsc || to_time(clock, tsc) < time) {
		tsc = td_piece_latest_tsc(thread, &piece);
		if (tsc == UINT64_MAX || to_time(clock, tsc) >= time)
			TD_TRY(td_time_of(thread, index, &tsc));
	}
	*ret = !tsc || to_time(clock, tsc) < time;
	return NULL;
}

static struct td_error *count_earlier(const struct td_replay_thread *thread,
				      const struct td_clock *clock, uint64_t time, uint64_t *ret)
{
	uint64_t low = 0, high = thread->instructions;
	while (low < high) {
		uint64_t middle = low + (high - low) / 2;
		bool earlier = false;
		TD_TRY(is_earlier(thread, middle, clock, time, &earlier));
		if (earlier)
			low = middle + 1;
		else
			high = middle;
	}
	*ret = low;
	return NULL;
}

struct td_error *td_time_find(const struct td_replay_thread *thread, uint64_t ns,
			      uint64_t *ret_index)
{
	uint64_t last_tsc = 1;
	if (thread->instructions)
		TD_TRY(td_time_of(thread, thread->instructions - 1, &last_tsc));
	if (!last_tsc || !thread->trace->bundle.clock.time_mult)
		return td_error_new(TD_BAD_ARGUMENT, "the trace has no %s",
				    last_tsc ? "\"tscPerfZeroConversion\"" : "timestamps");
	return count_earlier(thread, &thread->trace->bundle.clock, ns, ret_index);
}

struct td_error *td_time_find_tsc(const struct td_replay_thread *thread, uint64_t tsc,
				  uint64_t *ret_index)
{
	return count_earlier(thread, NULL, tsc, ret_index);
}

bool td_time_origin(struct td_trace *trace, const struct td_replay_thread *only, uint64_t *ret_ns)
{
	uint64_t first = UINT64_MAX;
	// Without the "+", `id` would impose its affinity on `thread`, whose index is then no use.
	td_index_each (row, &trace->db,
		       "SELECT (SELECT tsc FROM pieces WHERE thread = +id AND tsc"
		       " ORDER BY start, number) FROM threads WHERE instructions AND (? OR id = ?)",
		       !only, only ? only->id : 0)
		first = TD_MIN(first, td_index_u64(&row, 0));
	if (!first || first == UINT64_MAX || !trace->bundle.clock.time_mult)
		return false;
	*ret_ns = td_clock_to_ns(&trace->bundle.clock, first);
	return true;
}
