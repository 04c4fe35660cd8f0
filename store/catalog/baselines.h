// The rule for which passing runs a trace is compared with.
#pragma once

#include "store/catalog/sql.h"
#include "store/model/baseline.h"

// Lets others find the trace by its command. Call it before the trace becomes ready.
void td_catalog_index_command(struct td_tx *tx, const struct td_trace_record *trace);

void td_catalog_list_baselines(struct td_tx *tx, const struct td_trace_record *trace,
			       uint64_t limit, td_baseline_visitor *visit, void *context);
