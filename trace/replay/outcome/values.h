// The values at a failure, from the memory that was kept at the end of its thread.
#pragma once

#include "trace/replay/outcome/failures.h"
#include "trace/replay/values/arguments.h"

struct td_frame_values {
	bool is_known; // it is own code, is still on the stack, and has debug information
	struct td_argument_list arguments;
};

// All zeroes is none.
struct td_failure_values {
	bool has_fault_address;
	uint64_t fault_address;
	TD_VEC(struct td_frame_values) frames; // as in the failure's stack, or empty
};

void td_failure_values_deinit(struct td_failure_values *values);

// Fills empty `values` for one of the `failures`. They stay empty if its thread went on from there.
// Call td_failure_values_deinit() even after a failure.
TD_MUST_USE struct td_error *td_failure_values_read(struct td_debug_info *info,
						    const struct td_failures *failures,
						    const struct td_failure *failure,
						    struct td_failure_values *values);
