// The times of many instructions of one thread, asked for in rising order.
#pragma once

#include "trace/replay/cursor.h"

enum td_timing {
	TD_TIMING_EXACT,     // the latest timestamp before the instruction
	TD_TIMING_SMOOTH,    // spread evenly between timestamps, except across a pause
	TD_TIMING_ESTIMATED, // spread evenly between segments, of which only the last is decoded
};

struct td_stopwatch {
	enum td_timing timing;
	struct td_cursor cursor;
	// The instructions from `from` to `to` ran between these two times.
	uint64_t from, to, from_tsc, to_tsc;
	bool is_ahead; // the cursor has taken the block at `to`
};

// Whether the thread has timestamps, and they can be turned into nanoseconds.
bool td_thread_has_time(const struct td_replay_thread *thread);

struct td_stopwatch td_stopwatch_make(const struct td_replay_thread *thread, enum td_timing timing);
void td_stopwatch_deinit(struct td_stopwatch *watch);
#define TD_AUTO_STOPWATCH TD_CLEANUP(td_stopwatch_deinit)

// Gives 0 if the time is unknown. The thread's length stands for its last instruction.
TD_MUST_USE struct td_error *td_stopwatch_read(struct td_stopwatch *watch, uint64_t index,
					       uint64_t *ret_ns);
