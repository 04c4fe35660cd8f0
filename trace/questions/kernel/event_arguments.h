// From the parameters of /events to a selection.
#pragma once

#include "trace/kernel/query/selection.h"
#include "trace/questions/query.h"

// Reads "instance", the filters and "until", and goes to "start", "time" or "position". Release the
// selection even after a failure.
TD_MUST_USE struct td_error *td_selection_read(const struct td_query *query,
					       struct td_selection *selection);
