// Which two threads to compare. Tids differ between runs, but the order of creation mostly holds.
#pragma once

#include "trace/replay/trace.h"

struct td_thread_pair {
	struct td_replay_thread here, there;
};

// The thread of `other` that stands for `thread`. Several may have the same one.
TD_MUST_USE struct td_error *td_thread_counterpart(const struct td_replay_thread *thread,
						   struct td_trace *other,
						   struct td_replay_thread *ret);

// The thread that failed in either run, or else the main one, with its counterpart.
TD_MUST_USE struct td_error *td_thread_pair_default(struct td_trace *here, struct td_trace *there,
						    struct td_thread_pair *ret);
