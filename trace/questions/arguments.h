// Parameters that several questions share.
#pragma once

#include "trace/questions/query.h"
#include "trace/replay/profile/totals.h"
#include "trace/replay/stack/spans.h"

// `tid` is a number or "main"; NULL means "main" too.
TD_MUST_USE struct td_error *td_read_thread(struct td_trace *trace, const char *tid,
					    struct td_replay_thread *ret);

// Reads "tid" and "module", and refuses those that the trace lacks.
TD_MUST_USE struct td_error *td_read_profile_filter(const struct td_query *query,
						    struct td_profile_filter *ret);

// Three rows for a table of parameters.
// clang-format off
#define TD_CALL_RANGE_PARAMETERS                       \
	{ "start", TD_INTEGER, INT64_MIN, INT64_MAX }, \
	{ "count", TD_INTEGER, 0, INT64_MAX },         \
	{ "minInstructions", TD_INTEGER, 0, INT64_MAX }
// clang-format on

// Reads those three. The thread of `spans` is set already.
void td_read_call_range(struct td_call_spans *spans, struct json_object *args);

// A question's `check`, for "count" items from "start" or "time".
TD_MUST_USE struct td_error *td_check_range(struct json_object *args, const char *format);
