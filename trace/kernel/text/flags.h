// The switches of a printout, under the names that the crash utility's `trace show` gives them.
#pragma once

#include "base/error.h"

enum td_show {
	TD_SHOW_CONTEXT = 1 << 0,
	TD_SHOW_SYMBOL_OFFSET = 1 << 1,
	TD_SHOW_SYMBOL_ADDRESS = 1 << 2,
	TD_SHOW_GRAPH_DURATION = 1 << 3,
	TD_SHOW_GRAPH_OVERHEAD = 1 << 4,
	TD_SHOW_GRAPH_CPU = 1 << 5,
	TD_SHOW_GRAPH_TIME = 1 << 6,
	TD_SHOW_GRAPH_TASK = 1 << 7,
	TD_SHOW_GRAPH_OVERRUN = 1 << 8,
};

// Applies a list such as "sym_offset,nocontext_info", or NULL, to the defaults. Fails with
// TD_BAD_ARGUMENT.
TD_MUST_USE struct td_error *td_show_parse(const char *list, unsigned *ret);
