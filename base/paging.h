// Lists whose "nextCursor" is one number.
#pragma once

#include "base/error.h"
#include "base/json_get.h"

// Reads the parameter "cursor", which is 0 if absent. Fails with TD_BAD_ARGUMENT.
TD_MUST_USE struct td_error *td_read_page_cursor(struct json_object *args, uint64_t max,
						 uint64_t *ret);
