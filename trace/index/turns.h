// Which task ran each range of instructions, and on which CPU: the index's `turns`.
#pragma once

#include "trace/index/timeline.h"

// Call it when all pieces are written. Every instruction lies in exactly one turn.
TD_MUST_USE struct td_error *td_turns_write(struct td_timeline *timeline,
					    struct td_warnings *warnings);
