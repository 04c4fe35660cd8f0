// The lines of lists, from the API's objects. The first row of a list brings its heading.
#pragma once

#include "base/error.h"
#include "base/json_get.h"

TD_MUST_USE struct td_error *td_rows_print_trace(struct json_object *trace, bool is_first);
TD_MUST_USE struct td_error *td_rows_print_failure(struct json_object *group, bool is_first);
