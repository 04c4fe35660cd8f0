// What a trace lacks of its run. If it lacks anything, it cannot show that some code did not run.
#pragma once

#include "trace/bundle/bundle.h"

// Bits. An index stores them, as the only item of its array "omissions".
enum td_omission {
	TD_OMITS_START = 1,
	TD_OMITS_STRETCHES = 2,
	TD_OMITS_THREADS = 4,
	TD_OMITS_UNKNOWN = 8, // the index is outdated, and has no such array
	TD_OMITS_REST = 16,
};

// `warnings` are all those of an indexed trace.
uint32_t td_omissions_of(const struct td_warnings *warnings);

// A static sentence for an answer from which something may be absent. NULL without omissions.
const char *td_omissions_caveat(uint32_t omissions);
