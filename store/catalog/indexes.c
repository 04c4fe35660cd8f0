#include "store/catalog/indexes.h"

#include "store/catalog/jobs.h"
#include "store/catalog/references.h"
#include "store/catalog/traces.h"

int64_t td_catalog_find_indexed(struct td_tx *tx, const struct td_digest *digest)
{
	return td_sql_run(tx,
			  "SELECT t.trace FROM trace_blobs r JOIN traces t ON t.trace = r.trace "
			  "WHERE digest = $1 AND index_file = $1 LIMIT 1",
			  td_sql_text(digest->hex));
}

void td_catalog_drop_index(struct td_tx *tx, const struct td_digest *digest)
{
	for (int64_t trace; (trace = td_catalog_find_indexed(tx, digest));) {
		td_sql_run(tx, "UPDATE traces SET index_file = NULL WHERE trace = $1",
			   td_sql_int(trace));
		td_catalog_drop_references(tx, trace, digest->hex);
		td_catalog_set_state(tx, trace, "indexing", NULL);
		td_catalog_queue_job(tx, trace, TD_PRIORITY_NEEDED);
	}
}
