#include "trace/replay/pieces.h"

#define SELECT_PIECES                                                                    \
	"SELECT start, number, count, tsc, psb, track, block_from, block_to, mark_from," \
	" mark_to, errors, zone, continues FROM pieces WHERE thread = ? "

static bool read_piece(struct td_index_row row, struct td_piece *ret)
{
	bool found = td_index_next(&row);
	if (found)
		*ret = (struct td_piece){
			.start = td_index_u64(&row, 0),
			.number = td_index_u64(&row, 1),
			.count = td_index_u64(&row, 2),
			.tsc = td_index_u64(&row, 3),
			.psb = td_index_u64(&row, 4),
			.track = td_index_u32(&row, 5),
			.block_from = td_index_u32(&row, 6),
			.block_to = td_index_u32(&row, 7),
			.mark_from = td_index_u32(&row, 8),
			.mark_to = td_index_u32(&row, 9),
			.errors = td_index_u32(&row, 10),
			.zone = td_index_u32(&row, 11),
			.continues = td_index_u32(&row, 12),
		};
	td_index_end(&row);
	return found;
}

bool td_piece_at(const struct td_replay_thread *thread, uint64_t index, struct td_piece *ret)
{
	static const char sql[] = SELECT_PIECES "AND start <= ? ORDER BY start DESC, number DESC";
	return index < thread->instructions &&
	       read_piece(td_index_prepare(&thread->trace->db, sql, thread->id, index), ret);
}

bool td_piece_first(const struct td_replay_thread *thread, struct td_piece *ret)
{
	static const char sql[] = SELECT_PIECES "ORDER BY start, number";
	return read_piece(td_index_prepare(&thread->trace->db, sql, thread->id), ret);
}

bool td_piece_after(const struct td_replay_thread *thread, const struct td_piece *piece,
		    struct td_piece *ret)
{
	static const char sql[] = SELECT_PIECES "AND start = ? AND number = ?";
	return read_piece(td_index_prepare(&thread->trace->db, sql, thread->id,
					   piece->start + piece->count, piece->number + 1),
			  ret);
}

bool td_piece_before(const struct td_replay_thread *thread, const struct td_piece *piece,
		     struct td_piece *ret)
{
	static const char sql[] =
		SELECT_PIECES "AND (start, number) < (?, ?) ORDER BY start DESC, number DESC";
	return read_piece(
		td_index_prepare(&thread->trace->db, sql, thread->id, piece->start, piece->number),
		ret);
}

uint64_t td_piece_latest_tsc(const struct td_replay_thread *thread, const struct td_piece *piece)
{
	td_index_each (row, &thread->trace->db,
		       "SELECT tsc FROM pieces WHERE thread = ? AND (start, number) > (?, ?)"
		       " AND NOT continues ORDER BY start, number",
		       thread->id, piece->start, piece->number)
		return td_index_u64(&row, 0) ?: UINT64_MAX;
	return UINT64_MAX;
}
