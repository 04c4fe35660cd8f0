// The JSON bodies of the collection routes.
//
// A wrong body fails with TD_BAD_ARGUMENT, and lists every fault with its pointer.
#pragma once

#include "api/collections/plan.h"

// Takes a reference to `body`. Deinitialise the plan even on failure.
TD_MUST_USE struct td_error *td_collect_plan_read(struct td_collect_plan *plan,
						  struct json_object *body);

// Reads {"tid", "bufferSize"}.
TD_MUST_USE struct td_error *td_thread_request_read(struct json_object *body,
						    struct td_thread_request *ret);
