// Decodes chunks on many threads, and hands their pieces to the timeline one at a time, in order.
// Only a few chunks are in memory at once, and the result is the same on any number of threads.
#pragma once

#include "trace/index/timeline.h"

// Runs a thread for each cutter. They share one source.
TD_MUST_USE struct td_error *td_pipeline_run(struct td_cutter *cutters, size_t count,
					     struct td_timeline *timeline);
