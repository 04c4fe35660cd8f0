// The processor's cores, and a loop whose turns run on several.
#pragma once

#include <stddef.h>

#include "base/error.h"

// How many this process may run on: 1 or more.
unsigned td_core_count(void);

// `thread` is below the number of threads, and no two turns with the same one overlap.
typedef struct td_error *td_turn_taker(void *context, unsigned thread, size_t turn);

// Takes the turns from 0 to `count`, on the caller's thread and up to `threads` - 1 more. After a
// failure no further turn begins, and one failure is returned.
TD_MUST_USE struct td_error *td_parallel_for(size_t count, unsigned threads, td_turn_taker *take,
					     void *context);
