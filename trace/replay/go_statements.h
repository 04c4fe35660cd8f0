// Which function a `go` statement starts, as its code tells.
#pragma once

#include "trace/replay/trace.h"

#define TD_RECENT_BLOCKS 64

// The blocks that ran last. All zeroes is an empty one.
struct td_recent_blocks {
	uint32_t items[TD_RECENT_BLOCKS]; // a ring
	size_t count;
};

// `site` is a recent block that calls runtime.newproc. Gives a function's number, or TD_NONE.
TD_MUST_USE struct td_error *td_go_statement_function(struct td_trace *trace, uint32_t site,
						      const struct td_recent_blocks *recent,
						      uint32_t *ret);
