// The values at a failure: its faulting address, and the arguments of own frames.
#pragma once

#include <stdio.h>

#include "base/error.h"
#include "base/json_get.h"

// `failure` is one of an explanation's. Prints nothing if it has no values.
TD_MUST_USE struct td_error *td_values_print(struct json_object *failure, FILE *out);
