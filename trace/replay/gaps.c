#include "trace/replay/gaps.h"

struct visit {
	const struct td_replay_thread *thread;
	uint64_t start, end;
	td_gap_visitor *visit;
	void *context;
};

static struct td_error *visit_piece(const struct visit *visit, const struct td_piece *piece)
{
	TD_AUTO_CURSOR struct td_cursor cursor = { .thread = visit->thread };
	TD_TRY(td_cursor_enter(&cursor, piece));
	while (cursor.mark < piece->mark_to) {
		struct td_cursor_item item;
		TD_TRY(td_cursor_next(&cursor, &item));
		if (item.mark && item.mark->kind == TD_MARK_ERROR && item.index >= visit->start &&
		    item.index < visit->end)
			TD_TRY(visit->visit(visit->context, item.index, item.mark));
	}
	return NULL;
}

struct td_error *td_gaps_visit(const struct td_replay_thread *thread, uint64_t start, uint64_t end,
			       td_gap_visitor *visit, void *context)
{
	const struct visit range = { .thread = thread,
				     .start = start,
				     .end = end + (end == thread->instructions),
				     .visit = visit,
				     .context = context };
	struct td_piece piece;
	bool found =
		start ? td_piece_at(thread, start - 1, &piece) : td_piece_first(thread, &piece);
	for (; found && piece.start <= end; found = td_piece_after(thread, &piece, &piece)) {
		if (piece.errors)
			TD_TRY(visit_piece(&range, &piece));
	}
	return NULL;
}
