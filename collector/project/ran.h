// Which code ran, as far as a recorder can afford to find out.
#pragma once

#include "trace/bundle/bundle.h"
#include "trace/symbols/intervals.h"

// So many bytes of packets are decoded. Of a longer trace, they are its threads' last.
#define TD_RAN_BUDGET_BYTES ((uint64_t)1 << 20)

// All zeroes is an empty one.
struct td_ran_code {
	TD_VEC(struct td_intervals) modules; // as in the bundle; flat, at the files' own addresses
	bool is_complete;
};

// The bundle's keys are paths.
TD_MUST_USE struct td_error *td_ran_code_find(const struct td_bundle *bundle,
					      struct td_ran_code *ran);
void td_ran_code_deinit(struct td_ran_code *ran);
