// The rule for which passing runs a trace is compared with.
#pragma once

#include "store/catalog/sql.h"
#include "store/model/baseline.h"

// Lets others find the trace if it passed. Call it whenever its name or tags have changed.
void td_catalog_offer_baseline(struct td_tx *tx, const struct td_trace_record *trace);

// Whether a pass of `run`, which is not stored, would be its test's only recent one on the default
// branch.
bool td_catalog_wants_baseline(struct td_tx *tx, const struct td_trace_record *run, int64_t now_ms);

// The best first: by likeness, then by branch, and then by time.
void td_catalog_list_baselines(struct td_tx *tx, const struct td_trace_record *trace,
			       struct td_baseline_filter filter, td_baseline_visitor *visit,
			       void *context);
