// The frames of a thread, from the index and, for short ones, by replaying its stack.
#pragma once

#include "trace/index/stack/rows.h"
#include "trace/replay/trace.h"

// Replaces the contents of `calls` with the frames that pass the filter, by start and then
// outermost first. Each `level` is its depth, from 0. `ret_complete` tells whether the stack at the
// start of the range is known to its root; it may be NULL.
//
// Below TD_LONG_CALL instructions this decodes the range, and a little on either side. The caller
// keeps the range small enough for that, and for the frames to fit in memory.
TD_MUST_USE struct td_error *td_frames_collect(const struct td_replay_thread *thread,
					       const struct td_call_filter *filter,
					       struct td_calls *calls, bool *ret_complete);
