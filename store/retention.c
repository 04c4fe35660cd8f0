#include "store/retention.h"

#include <errno.h>
#include <pthread.h>

#include "base/clock.h"
#include "base/log.h"
#include "store/catalog/garbage.h"
#include "store/catalog/retention.h"
#include "store/indexer.h"
#include "store/private.h"

#define IDLE_PAUSE_MS 1000
#define TROUBLE_PAUSE_MS 10000
// Between deletions, so that uploads get their turn at the catalog.
#define BUSY_PAUSE_MS 1
#define WARNING_PERIOD_MS (UINT64_C(60) * 60 * 1000)

struct td_retention {
	struct td_store *store;
	pthread_t thread;
	uint64_t next_warning_ms;
};

static const char *const reasons[] = {
	[TD_EXPIRED] = "expiresAt",
	[TD_TOO_OLD] = "retain-for",
	[TD_OVER_SIZE] = "retain-size",
};

// Looks again as the writer: since the last look, a pin or another daemon may have come between.
static struct td_error *evict(struct td_store *store, const char *unused)
{
	(void)unused;
	TD_AUTO_TX struct td_tx tx = td_tx_begin(store->db, TD_TX_WRITE);
	struct td_victim victim =
		td_catalog_find_victim(&tx, &store->options.retention, td_wall_clock_ms());
	const char *reason = reasons[victim.verdict];
	if (!reason)
		return td_tx_commit(&tx);
	if (!victim.trace)
		return td_store_commit_module_deletion(store, &tx, &victim.build_id,
						       victim.digest.hex, reason);
	return td_store_commit_deletion(store, &tx, victim.trace, reason);
}

static void warn_of_size(struct td_retention *retention, uint64_t stored_bytes)
{
	if (td_monotonic_ms() < retention->next_warning_ms)
		return;
	retention->next_warning_ms = td_monotonic_ms() + WARNING_PERIOD_MS;
	td_log(TD_LOG_WARNING, "over --retain-size", td_log_number("bytes", (int64_t)stored_bytes),
	       td_log_text(
		       "detail",
		       "all that is left is pinned, or newer than --retain-grace; unpin traces or raise the size"));
}

// Deletes one thing at most. With nothing to do, it only reads.
static struct td_error *take_turn(struct td_retention *retention, uint64_t *ret_pause_ms)
{
	struct td_store *store = retention->store;
	TD_AUTO_TX struct td_tx tx = td_tx_begin(store->db, TD_TX_READ);
	struct td_victim victim =
		td_catalog_find_victim(&tx, &store->options.retention, td_wall_clock_ms());
	bool has_garbage = td_sql_run(&tx, "SELECT 1 FROM garbage LIMIT 1");
	TD_TRY(td_tx_commit(&tx));
	// A backup, a failure or a dead daemon has left it.
	if (has_garbage)
		TD_TRY(td_catalog_collect(store->db, store->blobs));
	if (victim.verdict == TD_NOTHING_MAY_GO)
		warn_of_size(retention, victim.stored_bytes);
	if (!reasons[victim.verdict]) {
		*ret_pause_ms = IDLE_PAUSE_MS;
		return NULL;
	}
	TD_TRY(td_store_with_reserve(store, evict, NULL));
	*ret_pause_ms = BUSY_PAUSE_MS;
	return NULL;
}

static void *run(void *context)
{
	struct td_retention *retention = context;
	struct td_indexer *indexer = retention->store->indexer;
	for (uint64_t pause_ms = 0;
	     td_indexer_wait(indexer, td_indexer_changes(indexer), pause_ms);) {
		pause_ms = TROUBLE_PAUSE_MS;
		td_log_failure("retention failed", take_turn(retention, &pause_ms));
	}
	return NULL;
}

struct td_error *td_retention_start(struct td_store *store, struct td_retention **ret)
{
	TD_AUTO_FREE struct td_retention *retention = NULL;
	TD_TRY_ALLOC(retention, malloc(sizeof(*retention)));
	*retention = (struct td_retention){ .store = store };
	errno = pthread_create(&retention->thread, NULL, run, retention);
	if (errno)
		return td_error_os("cannot start a thread for retention");
	*ret = TD_TAKE(retention);
	return NULL;
}

void td_retention_free(struct td_retention *retention)
{
	td_store_stop_jobs(retention->store);
	pthread_join(retention->thread, NULL);
	free(retention);
}
