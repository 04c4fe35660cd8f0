// Finds a thread's pieces in the index. Each function returns false if there is no such piece.
#pragma once

#include "trace/index/piece.h"
#include "trace/replay/trace.h"

// The one that holds the instruction at `index`.
bool td_piece_at(const struct td_replay_thread *thread, uint64_t index, struct td_piece *ret);
bool td_piece_first(const struct td_replay_thread *thread, struct td_piece *ret);
// In these two, `ret` may be `piece`.
bool td_piece_after(const struct td_replay_thread *thread, const struct td_piece *piece,
		    struct td_piece *ret);
bool td_piece_before(const struct td_replay_thread *thread, const struct td_piece *piece,
		     struct td_piece *ret);

// A TSC that no instruction of the piece is later than: the next that the index knows.
uint64_t td_piece_latest_tsc(const struct td_replay_thread *thread, const struct td_piece *piece);
