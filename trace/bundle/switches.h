// Reads a CPU's file of perf context-switch records.
#pragma once

#include <stdbool.h>

#include "base/file.h"

enum td_switch_kind {
	TD_SWITCH_IN,
	TD_SWITCH_OUT,
	TD_SWITCH_LOST,	 // the kernel dropped records here
	TD_SWITCH_OTHER, // a record of some other type
	TD_SWITCH_END,	 // no more records
};

struct td_switch {
	enum td_switch_kind kind;
	uint32_t pid, tid; // of the task that goes in or out
	uint64_t time_ns;
	struct td_bytes record;
};

// Reads the record at *offset, and moves the offset past it. A malformed or cut record is
// TD_INVALID, with its offset in the message.
TD_MUST_USE struct td_error *td_switch_next(struct td_bytes file, size_t *offset,
					    struct td_switch *ret);
