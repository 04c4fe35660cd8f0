// The layers of a kernel dump: the other half of trace/questions/layers.c.
#pragma once

#include "trace/questions/query.h"

TD_MUST_USE struct td_error *td_answer_kernel_layers(const struct td_query *query);
TD_MUST_USE struct td_error *td_answer_kernel_layer(const struct td_query *query);
