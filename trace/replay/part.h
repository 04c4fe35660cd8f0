// Cuts a recording down to the segments that hold a range of one thread.
#pragma once

#include "trace/replay/cut.h"
#include "trace/replay/trace.h"

// All zeroes is an empty one. It borrows from the trace, and from the bundle that it was cut from.
struct td_part {
	struct td_bundle bundle;
	struct td_cuts cuts;
	struct td_process process;
	struct td_thread thread;
};

// `whole` is the bundle of the thread's trace, perhaps with more modules than it was indexed with.
// `start` may count from the end. The part has the warning "part", which says where it begins.
// It must not move. Call td_part_deinit() even after a failure.
TD_MUST_USE struct td_error *td_part_cut(struct td_part *part, const struct td_bundle *whole,
					 const struct td_replay_thread *thread, int64_t start,
					 uint64_t count);
void td_part_deinit(struct td_part *part);
