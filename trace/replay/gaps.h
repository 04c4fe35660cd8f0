// Where a thread's trace is missing or could not be decoded.
#pragma once

#include "trace/replay/cursor.h"

// The gap lies before the instruction at `index`. `mark` lasts until it returns.
typedef struct td_error *td_gap_visitor(void *context, uint64_t index, const struct td_mark *mark);

// Visits the gaps before the instructions of [start, end), in order, and decodes only the pieces
// that have some. Those after a thread's last instruction go with the range that ends there.
TD_MUST_USE struct td_error *td_gaps_visit(const struct td_replay_thread *thread, uint64_t start,
					   uint64_t end, td_gap_visitor *visit, void *context);
