#include "store/catalog/totals.h"

#include "store/catalog/references.h"
#include "store/catalog/search.h"

// `terms` is far narrower than `traces`.
static uint64_t count_traces(struct td_tx *tx, const char *state)
{
	return (uint64_t)td_sql_run(tx, "SELECT COUNT(*) FROM terms WHERE kind = $1 AND term = $2",
				    td_sql_text(TD_TERM_STATE), td_sql_text(state));
}

struct td_totals td_catalog_totals(struct td_tx *tx)
{
	// A claimed job is never due.
	uint64_t running = (uint64_t)td_sql_run(
		tx, "SELECT COUNT(*) FROM jobs WHERE available_at_ms = $1", td_sql_int(INT64_MAX));
	return (struct td_totals){
		.indexing = count_traces(tx, "indexing"),
		.ready = count_traces(tx, "ready"),
		.failed = count_traces(tx, "failed"),
		.queued_jobs = (uint64_t)td_sql_run(tx, "SELECT COUNT(*) FROM jobs") - running,
		.running_jobs = running,
		.blob_bytes = td_catalog_stored_bytes(tx),
	};
}
