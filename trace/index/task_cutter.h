// Cuts the instructions of one CPU of a kernel trace into the turns of its tasks.
//
// Packets give the time only now and then, so a switch record says roughly where a task left.
// The kernel's switch function says exactly where, but not to whom. This pairs the two.
#pragma once

#include "trace/pt/schedule.h"

struct td_task_cut {
	uint64_t start;		    // it lasts until the next one
	const struct td_turn *turn; // NULL if the task is unknown
};

// Set `schedule`, and leave the rest zero. Instructions must be reported in order.
struct td_task_cutter {
	const struct td_schedule *schedule;
	TD_VEC(struct td_task_cut) cuts;
	size_t turn;
	bool is_exact; // the latest cut is at the switch function
};

// From the instruction at `index` on, it is at least this late. Comes first.
TD_MUST_USE struct td_error *td_task_cutter_time(struct td_task_cutter *cutter, uint64_t index,
						 uint64_t tsc);
// The instruction at `index` begins the switch function, no later than `latest_tsc`.
TD_MUST_USE struct td_error *td_task_cutter_switch(struct td_task_cutter *cutter, uint64_t index,
						   uint64_t latest_tsc);

// Whether the records let the current turn end by that time.
bool td_task_cutter_is_due(const struct td_task_cutter *cutter, uint64_t tsc);
// Whether records bound the current turn on both sides.
bool td_task_cutter_is_covered(const struct td_task_cutter *cutter);
