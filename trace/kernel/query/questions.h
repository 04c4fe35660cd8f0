// Questions about an ftrace recording or a kernel dump: see trace/questions/query.h.
#pragma once

#include "trace/questions/query.h"

TD_MUST_USE struct td_error *td_query_events(const struct td_query *query);
TD_MUST_USE struct td_error *td_query_kernel(const struct td_query *query);
TD_MUST_USE struct td_error *td_query_log(const struct td_query *query);
TD_MUST_USE struct td_error *td_query_kernel_layers(const struct td_query *query);
TD_MUST_USE struct td_error *td_query_kernel_layer(const struct td_query *query);
TD_MUST_USE struct td_error *td_query_tracing(const struct td_query *query);
