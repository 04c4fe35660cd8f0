// How much the catalog holds.
#pragma once

#include "store/catalog/sql.h"

struct td_catalog_totals {
	uint64_t indexing, ready, needs_module, failed; // traces
	uint64_t queued_jobs, running_jobs;
	uint64_t blob_bytes;
};

struct td_catalog_totals td_catalog_totals(struct td_tx *tx);
