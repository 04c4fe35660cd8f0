// A baseline is a run to compare a trace with: another trace that is ready, and exited with 0.
#pragma once

#include "store/model/record.h"

// What it shares with the trace, from the most telling to the least.
enum td_likeness { TD_SAME_NAME_AND_COMMAND, TD_SAME_NAME, TD_SAME_COMMAND, TD_SAME_PROGRAM };

// It borrows the record for the call. An error ends the list.
typedef struct td_error *td_baseline_visitor(void *context, const struct td_trace_record *baseline,
					     enum td_likeness likeness);
