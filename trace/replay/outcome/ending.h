// How a run ended: where the thread that failed, or else the main one, was, and where the others
// were.
#pragma once

#include "trace/replay/outcome/lines.h"
#include "trace/replay/outcome/waits.h"

struct td_ending {
	struct td_replay_thread thread;
	struct td_backtrace stack; // at its last instruction
	struct td_last_lines lines;
	struct td_waits waits;
	TD_VEC(const struct td_wait *) others; // those of `waits` that `stack` does not show
};

// Fills a zeroed `ending`. Call td_ending_deinit() even after a failure.
TD_MUST_USE struct td_error *td_ending_read(struct td_trace *trace, struct td_ending *ending);
void td_ending_deinit(struct td_ending *ending);
