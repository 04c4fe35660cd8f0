// Which function a `go` statement starts, as its code tells.
#pragma once

#include "trace/replay/trace.h"

// `site` is a block that calls runtime.newproc. Gives a function's number, or TD_NONE.
TD_MUST_USE struct td_error *td_go_statement_function(struct td_trace *trace, uint32_t site,
						      uint32_t *ret);
