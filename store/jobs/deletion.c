#include "store/jobs/deletion.h"

#include "base/log.h"
#include "store/catalog/modules.h"
#include "store/catalog/references.h"
#include "store/catalog/traces.h"
#include "store/core/files.h"
#include "store/jobs/indexer.h"
#include "store/repository/reserve.h"

struct td_error *td_store_commit_deletion(struct td_store *store, struct td_tx *tx, int64_t row,
					  const char *reason)
{
	TD_AUTO_RECORD struct td_trace_record trace = { 0 };
	td_catalog_read_trace(tx, row, &trace);
	td_catalog_delete_trace(tx, row);
	TD_TRY(td_tx_commit(tx));
	td_log(TD_LOG_INFO, "trace deleted", td_log_text("id", trace.id.text),
	       td_log_text("name", trace.name), td_log_text("reason", reason));

	td_indexer_cancel(store->indexer, trace.id.text);
	td_wakeup_notify(&store->wakeup);
	if (trace.has_index)
		td_pool_forget(store->pools[TD_WORK_QUERY], &trace.index);
	td_store_collect(store);
	return NULL;
}

struct td_error *td_store_commit_module_deletion(struct td_store *store, struct td_tx *tx,
						 const struct td_build_id *id, const char *digest,
						 const char *reason)
{
	if (!td_catalog_stop_keeping(tx, id->hex, digest))
		td_tx_fail(
			tx,
			td_error_new(
				TD_NOT_FOUND,
				"no posted file has the build id %s; GET /v1/modules lists them, and a file that came in a bundle goes with its last trace",
				id->hex));
	TD_TRY(td_tx_commit(tx));
	td_log(TD_LOG_INFO, "module deleted", td_log_text("buildId", id->hex),
	       td_log_text("reason", reason));
	td_store_collect(store);
	return NULL;
}

struct deletion {
	struct td_store *store;
	td_deletion *run;
	const char *id;
};

static struct td_error *run_deletion(void *context)
{
	const struct deletion *deletion = context;
	return deletion->run(deletion->store, deletion->id);
}

struct td_error *td_store_with_reserve(struct td_store *store, td_deletion *run, const char *id)
{
	struct td_error *err = td_reserve_run(store->folder_fd, run_deletion,
					      &(struct deletion){ store, run, id });
	// There may be room for more of it now.
	td_reserve_fill(store->folder_fd);
	return err;
}
