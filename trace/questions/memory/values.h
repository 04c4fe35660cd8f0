#pragma once

#include "base/json.h"
#include "trace/replay/outcome/values.h"

// Writes the members "stack", with the arguments that are known, and "faultAddress" if that is.
void td_json_valued_stack(struct td_json *json, const struct td_backtrace *stack,
			  const struct td_failure_values *values);
