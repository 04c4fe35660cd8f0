// The layer of goroutines in a PT trace.
#pragma once

#include "trace/questions/query.h"

// Of any layer of a PT trace.
#define TD_DEFAULT_LAYER_ROWS 1000
#define TD_DEFAULT_LAYER_RANGES 1000

// Writes the page that begins at an id.
TD_MUST_USE struct td_error *td_write_goroutines(const struct td_query *query, uint64_t first_id);
