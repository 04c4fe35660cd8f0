// The questions that td_query_run() knows. Each has a file of its name.
#pragma once

#include "trace/questions/query.h"

TD_MUST_USE struct td_error *td_query_calls(const struct td_query *query);
TD_MUST_USE struct td_error *td_query_export(const struct td_query *query);
TD_MUST_USE struct td_error *td_query_diff(const struct td_query *query);
TD_MUST_USE struct td_error *td_query_instructions(const struct td_query *query);
TD_MUST_USE struct td_error *td_query_layers(const struct td_query *query);
TD_MUST_USE struct td_error *td_query_layer(const struct td_query *query);
TD_MUST_USE struct td_error *td_query_lines(const struct td_query *query);
TD_MUST_USE struct td_error *td_query_profile(const struct td_query *query);
TD_MUST_USE struct td_error *td_query_coverage(const struct td_query *query);
TD_MUST_USE struct td_error *td_query_search(const struct td_query *query);
TD_MUST_USE struct td_error *td_query_step(const struct td_query *query);
TD_MUST_USE struct td_error *td_query_stack(const struct td_query *query);
