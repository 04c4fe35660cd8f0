// The two ends of a call that function_graph recorded.
#pragma once

#include "trace/kernel/query/kernel.h"

#define TD_NO_EVENT UINT64_MAX

// Positions among all of an instance's events.
struct td_graph_call {
	uint64_t entry, exit;
	const char *lack; // static: why one of them is TD_NO_EVENT; or NULL
};

// The call that the event at `position` begins or ends, on whichever CPU its task went on. Fails
// with TD_NOT_FOUND if that event is neither.
TD_MUST_USE struct td_error *td_graph_call_find(struct td_kernel *kernel,
						const struct td_flight_instance *instance,
						uint64_t position, struct td_graph_call *ret);
