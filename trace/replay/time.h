// Between a thread's instructions and their times.
#pragma once

#include "trace/replay/trace.h"

// The TSC of an instruction, or 0 if it is unknown. This decodes its segment.
TD_MUST_USE struct td_error *td_time_of(const struct td_replay_thread *thread, uint64_t index,
					uint64_t *ret_tsc);

// The first instruction that is not earlier than `ns`, or else the thread's length.
// TD_BAD_ARGUMENT if the thread has no times.
TD_MUST_USE struct td_error *td_time_find(const struct td_replay_thread *thread, uint64_t ns,
					  uint64_t *ret_index);

// The same for a TSC. An instruction without a time is earlier than all.
TD_MUST_USE struct td_error *td_time_find_tsc(const struct td_replay_thread *thread, uint64_t tsc,
					      uint64_t *ret_index);

// The earliest time of one thread, or of all if `only` is NULL. False unless each of them that ran
// has time.
bool td_time_origin(struct td_trace *trace, const struct td_replay_thread *only, uint64_t *ret_ns);
