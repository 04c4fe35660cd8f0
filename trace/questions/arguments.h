// Parameters that several questions share.
#pragma once

#include "trace/questions/query.h"

// Three rows for a table of parameters.
// clang-format off
#define TD_CALL_RANGE_PARAMETERS                       \
	{ "start", TD_INTEGER, INT64_MIN, INT64_MAX }, \
	{ "count", TD_INTEGER, 0, INT64_MAX },         \
	{ "minInstructions", TD_INTEGER, 0, INT64_MAX }
// clang-format on

// A question's `check`, for "count" items from "start" or "time".
TD_MUST_USE struct td_error *td_check_range(struct json_object *args, const char *format);
