// A run that hung, as failures: one for each place at which own code waits, the guilty first.
#pragma once

#include "trace/replay/outcome/failures.h"

#define TD_MAX_HANGS 10
#define TD_MAX_HUNG_THREADS 1024

// Appends to `failures`, and marks the tests that hung. A run that did not hang adds none.
TD_MUST_USE struct td_error *td_hangs_find(struct td_trace *trace, struct td_tests *tests,
					   struct td_failures *failures);
