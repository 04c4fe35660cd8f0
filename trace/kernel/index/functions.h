// The functions that the tracers `function` and `function_graph` saw run, for the catalog.
#pragma once

#include "base/names.h"
#include "trace/kernel/text/text.h"

// All zeroes is an empty one.
struct td_traced_functions {
	struct td_printer *printer;
	struct td_map seen_addresses;
	struct td_names names;
};

// `flight` must outlive it.
TD_MUST_USE struct td_error *td_traced_functions_init(struct td_traced_functions *functions,
						      const struct td_flight *flight);
void td_traced_functions_deinit(struct td_traced_functions *functions);

// Takes an event of any type.
TD_MUST_USE struct td_error *td_traced_functions_note(struct td_traced_functions *functions,
						      const struct td_event *event);
// The events that follow are this instance's.
void td_traced_functions_enter(struct td_traced_functions *functions,
			       const struct td_flight_instance *instance);
