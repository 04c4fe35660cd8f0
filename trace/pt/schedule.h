// Which task one CPU was running at any time, from its context-switch records.
#pragma once

#include "trace/bundle/bundle.h"

// It lasts until the next one begins.
struct td_turn {
	uint64_t from_tsc;
	uint32_t pid, tid;
	bool has_task;
	bool after_loss; // records were lost in or just before it, so the task may be wrong
};

struct td_schedule {
	TD_VEC(struct td_turn) turns; // by time; the first is from 0
	uint64_t losses;
};

TD_MUST_USE struct td_error *td_schedule_read(struct td_bytes records, const struct td_clock *clock,
					      struct td_schedule *ret);
void td_schedule_deinit(struct td_schedule *schedule);

const struct td_turn *td_schedule_at(const struct td_schedule *schedule, uint64_t tsc);
