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

// Decodes only if the index leaves it open.
static struct td_error *is_earlier(const struct td_replay_thread *thread, uint64_t index,
				   uint64_t ns, bool *ret)
{
	const struct td_clock *clock = &thread->trace->bundle.clock;
	struct td_piece piece = { 0 };
	td_piece_at(thread, index, &piece);
	uint64_t tsc = piece.tsc;
	if (!tsc || td_clock_to_ns(clock, tsc) < ns) {
		tsc = td_piece_latest_tsc(thread, &piece);
		if (tsc == UINT64_MAX || td_clock_to_ns(clock, tsc) >= ns)
			TD_TRY(td_time_of(thread, index, &tsc));
	}
	*ret = !tsc || td_clock_to_ns(clock, tsc) < ns;
	return NULL;
}

struct td_error *td_time_find(const struct td_replay_thread *thread, uint64_t ns,
			      uint64_t *ret_index)
{
	uint64_t low = 0, high = thread->instructions, last_tsc = 1;
	if (high)
		TD_TRY(td_time_of(thread, high - 1, &last_tsc));
	if (!last_tsc || !thread->trace->bundle.clock.time_mult)
		return td_error_new(TD_BAD_ARGUMENT, "the trace has no %s",
				    last_tsc ? "\"tscPerfZeroConversion\"" : "timestamps");
	while (low < high) {
		uint64_t middle = low + (high - low) / 2;
		bool earlier = false;
		TD_TRY(is_earlier(thread, middle, ns, &earlier));
		if (earlier)
			low = middle + 1;
		else
			high = middle;
	}
	*ret_index = low;
	return NULL;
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
