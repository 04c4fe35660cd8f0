#include "store/catalog/totals.h"

#include "store/catalog/references.h"
#include "store/catalog/terms.h"

struct td_catalog_totals td_catalog_totals(struct td_tx *tx)
{
	uint64_t running =
		(uint64_t)td_sql_run(tx, "SELECT COUNT(*) FROM jobs WHERE holder IS NOT NULL");
	return (struct td_catalog_totals){
		.indexing = td_catalog_count_term(tx, TD_TERM_STATE, "indexing"),
		.ready = td_catalog_count_term(tx, TD_TERM_STATE, "ready"),
		.needs_module = td_catalog_count_term(tx, TD_TERM_STATE, "needs-module"),
		.failed = td_catalog_count_term(tx, TD_TERM_STATE, "failed"),
		.queued_jobs = (uint64_t)td_sql_run(tx, "SELECT COUNT(*) FROM jobs") - running,
		.running_jobs = running,
		.blob_bytes = td_catalog_stored_bytes(tx),
	};
}
