// How a run ended: where the thread that failed, or else the main one, was, and where the others
// were.
#pragma once

#include "trace/replay/outcome/lines.h"
#include "trace/replay/stack/backtrace.h"

// A thread that was still in own code, or in a call from it.
struct td_whereabouts {
	uint64_t tid;
	struct td_backtrace_frame frame; // the innermost own one
	const char *callee; // the outermost function of another module that it was in, or NULL
};

struct td_ending {
	struct td_replay_thread thread;
	struct td_backtrace stack; // at its last instruction
	struct td_last_lines lines;
	TD_VEC(struct td_whereabouts) others;
	uint64_t threads, examined_threads; // of many, only the newest are examined
};

// Fills a zeroed `ending`. Call td_ending_deinit() even after a failure.
TD_MUST_USE struct td_error *td_ending_read(struct td_trace *trace, struct td_ending *ending);
void td_ending_deinit(struct td_ending *ending);
