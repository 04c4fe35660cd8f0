#include "trace/replay/cursor.h"

#include "base/search.h"

void td_cursor_deinit(struct td_cursor *cursor)
{
	td_flows_release(TD_TAKE(cursor->cached));
}

static size_t ticks_before(const struct td_flow *flow, uint32_t position)
{
	return td_count_leading(i, flow->ticks.count, flow->ticks.items[i].position < position);
}

// Whether a piece that an earlier decoder cut is still the same instructions of the same thread.
static bool still_fits(const struct td_replay_thread *thread, const struct td_flow *flow,
		       const struct td_piece *piece)
{
	if (piece->block_to > flow->blocks.count || piece->mark_to > flow->marks.count)
		return false;
	uint64_t count = 0, errors = 0;
	for (uint32_t i = piece->block_from; i < piece->block_to; i++)
		count += td_trace_block(thread->trace, flow->blocks.items[i])->count;
	for (uint32_t i = piece->mark_from; i < piece->mark_to; i++) {
		const struct td_mark *mark = &flow->marks.items[i];
		errors += mark->kind == TD_MARK_ERROR;
		if (mark->position < piece->block_from || mark->position > piece->block_to ||
		    (td_mark_has_owner(mark) && mark->tid != thread->tid))
			return false;
	}
	return count == piece->count && errors == piece->errors;
}

// The pieces of an outdated index have to be checked, and so are needed whole.
static struct td_prefix find_needed(const struct td_cursor *cursor, const struct td_piece *piece)
{
	if (cursor->reads_to <= piece->start || cursor->reads_to >= piece->start + piece->count ||
	    cursor->thread->trace->is_outdated)
		return (struct td_prefix){ 0 };
	return (struct td_prefix){ piece->block_from, cursor->reads_to - piece->start };
}

struct td_error *td_cursor_enter(struct td_cursor *cursor, const struct td_piece *piece)
{
	td_cursor_deinit(cursor);
	TD_TRY(td_flows_get(&cursor->thread->trace->flows, piece->track, piece->psb, cursor->flags,
			    find_needed(cursor, piece), &cursor->cached));
	const struct td_flow *flow = &cursor->cached->flow;
	if (cursor->thread->trace->is_outdated && !still_fits(cursor->thread, flow, piece))
		return td_error_new(
			TD_CONFLICT,
			"an earlier version decoded this part of the trace differently; ask again when its index has been rebuilt");
	cursor->piece = *piece;
	cursor->piece.block_to = (uint32_t)TD_MIN(piece->block_to, flow->blocks.count);
	cursor->piece.mark_to = (uint32_t)TD_MIN(piece->mark_to, flow->marks.count);
	if (!flow->is_partial &&
	    (piece->block_to > flow->blocks.count || piece->mark_to > flow->marks.count))
		return td_error_new(TD_INTERNAL, "the trace does not decode as its index says");
	cursor->block = piece->block_from;
	cursor->mark = piece->mark_from;
	cursor->index = piece->start;
	cursor->ticks_passed = ticks_before(flow, piece->block_from);
	cursor->latest_tsc = 0;
	return NULL;
}

struct td_error *td_cursor_seek(struct td_cursor *cursor, uint64_t index)
{
	// The marks before an instruction may end the piece of the one before it.
	struct td_piece piece;
	td_cursor_deinit(cursor);
	cursor->index = 0;
	if (!(index ? td_piece_at(cursor->thread, index - 1, &piece) :
		      td_piece_first(cursor->thread, &piece)))
		return NULL;
	TD_TRY(td_cursor_enter(cursor, &piece));
	const struct td_flow *flow = &cursor->cached->flow;
	for (; cursor->block < cursor->piece.block_to; cursor->block++) {
		unsigned count =
			td_trace_block(cursor->thread->trace, flow->blocks.items[cursor->block])
				->count;
		if (cursor->index + count > index)
			break;
		cursor->index += count;
	}
	uint32_t first_kept = cursor->block + (cursor->index < index);
	while (cursor->mark < cursor->piece.mark_to &&
	       flow->marks.items[cursor->mark].position < first_kept)
		cursor->mark++;
	return NULL;
}

static struct td_error *enter_next(struct td_cursor *cursor)
{
	struct td_piece piece = cursor->piece;
	td_cursor_deinit(cursor);
	while (td_piece_after(cursor->thread, &piece, &piece)) {
		if (piece.count || !cursor->skips_empty_pieces)
			return td_cursor_enter(cursor, &piece);
		cursor->skipped_errors += piece.errors;
	}
	return NULL;
}

struct td_error *td_cursor_next(struct td_cursor *cursor, struct td_cursor_item *ret)
{
	while (cursor->cached && cursor->block == cursor->piece.block_to &&
	       cursor->mark == cursor->piece.mark_to)
		TD_TRY(enter_next(cursor));
	*ret = (struct td_cursor_item){ .index = cursor->index };
	if (!cursor->cached)
		return NULL;
	const struct td_flow *flow = &cursor->cached->flow;
	if (cursor->mark < cursor->piece.mark_to &&
	    flow->marks.items[cursor->mark].position <= cursor->block) {
		ret->mark = &flow->marks.items[cursor->mark++];
	} else {
		ret->block = flow->blocks.items[cursor->block++];
		cursor->index += td_trace_block(cursor->thread->trace, ret->block)->count;
	}
	return NULL;
}

const uint32_t *td_cursor_take_blocks(struct td_cursor *cursor, const uint32_t **ret_end)
{
	const struct td_flow *flow = &cursor->cached->flow;
	const uint32_t *first = flow->blocks.items + cursor->block;
	cursor->block = cursor->piece.block_to;
	if (cursor->mark < cursor->piece.mark_to)
		cursor->block = TD_MIN(cursor->block, flow->marks.items[cursor->mark].position);
	*ret_end = flow->blocks.items + cursor->block;
	return first;
}

static struct td_error *enter_at_end(struct td_cursor *cursor, struct td_piece piece)
{
	TD_TRY(td_cursor_enter(cursor, &piece));
	cursor->block = piece.block_to;
	cursor->mark = piece.mark_to;
	cursor->index = piece.start + piece.count;
	return NULL;
}

static bool find_previous_piece(const struct td_cursor *cursor, struct td_piece *ret)
{
	if (cursor->skips_empty_pieces)
		return cursor->piece.start &&
		       td_piece_at(cursor->thread, cursor->piece.start - 1, ret);
	return td_piece_before(cursor->thread, &cursor->piece, ret);
}

struct td_error *td_cursor_previous(struct td_cursor *cursor, struct td_cursor_item *ret)
{
	*ret = (struct td_cursor_item){ .index = cursor->index };
	while (cursor->block == cursor->piece.block_from &&
	       cursor->mark == cursor->piece.mark_from) {
		struct td_piece piece;
		if (!find_previous_piece(cursor, &piece))
			return NULL;
		TD_TRY(enter_at_end(cursor, piece));
	}
	// At the end of the thread, the cursor has let go of its last piece.
	if (!cursor->cached)
		TD_TRY(enter_at_end(cursor, cursor->piece));
	const struct td_flow *flow = &cursor->cached->flow;
	if (cursor->mark > cursor->piece.mark_from &&
	    (cursor->block == cursor->piece.block_from ||
	     flow->marks.items[cursor->mark - 1].position >= cursor->block)) {
		ret->mark = &flow->marks.items[--cursor->mark];
	} else {
		ret->block = flow->blocks.items[--cursor->block];
		cursor->index -= td_trace_block(cursor->thread->trace, ret->block)->count;
		ret->index = cursor->index;
	}
	return NULL;
}

// Afterwards the cursor is in the piece that holds `index`: if it had to move, at the nearer end.
static struct td_error *approach(struct td_cursor *cursor, uint64_t index)
{
	struct td_piece piece = cursor->piece;
	if (cursor->cached && index >= piece.start && index < piece.start + piece.count)
		return NULL;
	if (!td_piece_at(cursor->thread, index, &piece))
		return td_error_new(TD_INTERNAL, "the index lacks a part of the thread");
	return index - piece.start < piece.count / 2 ? td_cursor_enter(cursor, &piece) :
						       enter_at_end(cursor, piece);
}

struct td_error *td_cursor_reach(struct td_cursor *cursor, uint64_t index,
				 struct td_cursor_item *ret)
{
	TD_TRY(approach(cursor, index));
	bool is_behind = index < cursor->index;
	do {
		TD_TRY(is_behind ? td_cursor_previous(cursor, ret) : td_cursor_next(cursor, ret));
		if (td_cursor_item_is_end(ret))
			return td_error_new(TD_INTERNAL,
					    "the trace does not decode as its index says");
	} while (is_behind == (index < cursor->index));
	return NULL;
}

struct td_error *td_cursor_seek_past(struct td_cursor *cursor, uint64_t index)
{
	struct td_cursor_item item;
	TD_TRY(td_cursor_reach(cursor, index, &item));
	return cursor->index <= index ? td_cursor_next(cursor, &item) : NULL;
}

struct td_error *td_cursor_block_at(struct td_cursor *cursor, uint64_t index,
				    struct td_cursor_item *ret)
{
	TD_TRY(td_cursor_seek(cursor, index));
	do
		TD_TRY(td_cursor_next(cursor, ret));
	while (ret->mark);
	return NULL;
}

uint64_t td_cursor_tsc(struct td_cursor *cursor)
{
	const struct td_flow *flow = &cursor->cached->flow;
	while (cursor->ticks_passed &&
	       flow->ticks.items[cursor->ticks_passed - 1].position >= cursor->block)
		cursor->ticks_passed--;
	while (cursor->ticks_passed < flow->ticks.count &&
	       flow->ticks.items[cursor->ticks_passed].position < cursor->block)
		cursor->ticks_passed++;
	uint64_t tsc = cursor->ticks_passed ? flow->ticks.items[cursor->ticks_passed - 1].tsc : 0;
	if (tsc <= cursor->piece.tsc)
		return cursor->piece.tsc;
	if (!cursor->latest_tsc)
		cursor->latest_tsc = td_piece_latest_tsc(cursor->thread, &cursor->piece);
	return TD_MIN(tsc, cursor->latest_tsc);
}

const struct td_cpu *td_cursor_cpu(const struct td_cursor *cursor)
{
	return cursor->thread->trace->source.tracks.items[cursor->piece.track].cpu;
}
