#include "store/jobs/retention.h"

#include <errno.h>
#include <pthread.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/number.h"
#include "store/catalog/garbage.h"
#include "store/catalog/leases.h"
#include "store/catalog/retention.h"
#include "store/jobs/deletion.h"
#include "store/jobs/indexer.h"

#define IDLE_PAUSE_MS 1000
#define TROUBLE_PAUSE_MS 10000
// Between deletions, so that uploads get their turn at the catalog.
#define BUSY_PAUSE_MS 1
#define WARNING_PERIOD_MS (UINT64_C(60) * 60 * 1000)
// A longer gap between looks at the catalog is an outage, a sleep or a jump of the clock. Nobody
// could pin meanwhile, and the catalog may have been restored, so it counts as a start.
#define MAX_GAP_MS 60000
// Of the time, at most this share goes to finding that there is nothing to do.
#define IDLE_SHARE 10

struct td_retention {
	struct td_store *store;
	pthread_t thread;
	uint64_t next_warning_ms;
	int64_t grace_from_ms, looked_at_ms; // by the catalog's clock
	bool has_forewarned;		     // in this grace
};

static const char *const reasons[] = {
	[TD_EXPIRED] = "expiresAt",
	[TD_TOO_OLD] = "retain-for",
	[TD_OVER_SIZE] = "retain-size",
};

static struct td_victim find_victim(struct td_retention *retention, struct td_tx *tx)
{
	int64_t now_ms = td_catalog_now_ms(tx);
	if (now_ms - retention->looked_at_ms > MAX_GAP_MS) {
		retention->grace_from_ms = now_ms;
		retention->has_forewarned = false;
	}
	struct td_victim victim = td_catalog_find_victim(tx, &retention->store->options.retention,
							 retention->grace_from_ms, now_ms);
	if (!tx->error)
		retention->looked_at_ms = now_ms;
	return victim;
}

static void warn_of_size(struct td_retention *retention, uint64_t stored_bytes)
{
	if (td_monotonic_ms() < retention->next_warning_ms)
		return;
	retention->next_warning_ms = td_monotonic_ms() + WARNING_PERIOD_MS;
	td_log(TD_LOG_WARNING, "over --retain-size", td_log_number("bytes", (int64_t)stored_bytes),
	       td_log_text(
		       "detail",
		       "what is pinned or in its grace does not fit, so nothing is deleted; unpin traces or raise the size"));
}

// Says, while there is still time, that the end of the grace will bring deletions.
static void forewarn(struct td_retention *retention, struct td_tx *tx)
{
	const struct td_retention_policy *policy = &retention->store->options.retention;
	uint64_t passed_ms = (uint64_t)(retention->looked_at_ms - retention->grace_from_ms);
	if (retention->has_forewarned || passed_ms >= policy->grace_ms)
		return;
	struct td_victim victim = td_catalog_find_victim(tx, policy, 0, retention->looked_at_ms);
	if (victim.verdict == TD_NOTHING_MAY_GO)
		warn_of_size(retention, victim.stored_bytes);
	const char *reason = reasons[victim.verdict];
	if (!reason)
		return;
	retention->has_forewarned = true;
	td_log(TD_LOG_WARNING, "deletions are due", td_log_text("reason", reason),
	       td_log_number("seconds", (int64_t)((policy->grace_ms - passed_ms) / 1000)),
	       td_log_text(
		       "detail",
		       "they begin when --retain-grace ends; until then, pin traces or restart with other options"));
}

// Looks again as the writer: since the last look, a pin or another daemon may have come between.
static struct td_error *evict(struct td_store *store, const char *unused)
{
	(void)unused;
	TD_AUTO_TX struct td_tx tx = td_tx_begin(store->db, TD_TX_WRITE);
	struct td_victim victim = find_victim(store->retention, &tx);
	const char *reason = reasons[victim.verdict];
	if (!reason)
		return td_tx_commit(&tx);
	if (!victim.trace)
		return td_store_commit_module_deletion(store, &tx, &victim.build_id,
						       victim.digest.hex, reason);
	return td_store_commit_deletion(store, &tx, victim.trace, reason);
}

// Deletes one thing at most. With nothing to do, it only reads.
static struct td_error *take_turn(struct td_retention *retention, uint64_t *ret_pause_ms)
{
	struct td_store *store = retention->store;
	uint64_t began_ms = td_monotonic_ms();
	TD_AUTO_TX struct td_tx tx = td_tx_begin(store->db, TD_TX_READ);
	struct td_victim victim = find_victim(retention, &tx);
	if (victim.verdict == TD_ALL_IS_KEPT)
		forewarn(retention, &tx);
	uint64_t cost_ms = td_monotonic_ms() - began_ms;
	bool has_garbage = td_sql_run(&tx, "SELECT 1 FROM garbage LIMIT 1");
	TD_TRY(td_tx_commit(&tx));
	// A backup, a failure or a dead daemon has left it.
	if (has_garbage)
		TD_TRY(td_catalog_collect(store->db, store->blobs));
	if (victim.verdict == TD_NOTHING_MAY_GO)
		warn_of_size(retention, victim.stored_bytes);
	if (!reasons[victim.verdict]) {
		*ret_pause_ms = TD_MIN(TD_MAX(cost_ms * IDLE_SHARE, (uint64_t)IDLE_PAUSE_MS),
				       (uint64_t)TROUBLE_PAUSE_MS);
		return NULL;
	}
	TD_TRY(td_store_with_reserve(store, evict, NULL));
	*ret_pause_ms = BUSY_PAUSE_MS;
	return NULL;
}

static void *run(void *context)
{
	struct td_retention *retention = context;
	for (uint64_t pause_ms = 0; td_wakeup_rest(&retention->store->wakeup, pause_ms);) {
		pause_ms = TROUBLE_PAUSE_MS;
		td_log_failure("retention failed", take_turn(retention, &pause_ms));
		td_copies_sweep(retention->store->copies);
	}
	return NULL;
}

static void log_policy(const struct td_retention_policy *policy)
{
	struct td_duration_text age = td_format_duration(policy->max_age_ms);
	struct td_size_text size = td_format_size(policy->max_bytes);
	td_log(TD_LOG_INFO, "retention policy",
	       td_log_text("for", policy->max_age_ms ? age.text : "unlimited"),
	       td_log_text("size", policy->max_bytes ? size.text : "unlimited"),
	       td_log_text("grace", td_format_duration(policy->grace_ms).text));
}

struct td_error *td_retention_start(struct td_store *store, struct td_retention **ret)
{
	TD_AUTO_FREE struct td_retention *retention = NULL;
	TD_TRY_ALLOC(retention, malloc(sizeof(*retention)));
	TD_AUTO_TX struct td_tx tx = td_tx_begin(store->db, TD_TX_READ);
	int64_t now_ms = td_catalog_now_ms(&tx);
	TD_TRY(td_tx_commit(&tx));
	*retention = (struct td_retention){ .store = store,
					    .grace_from_ms = now_ms,
					    .looked_at_ms = now_ms };
	log_policy(&store->options.retention);
	*ret = retention; // first, because the thread finds it in the store
	errno = pthread_create(&retention->thread, NULL, run, retention);
	if (errno) {
		*ret = NULL;
		return td_error_os("cannot start a thread for retention");
	}
	retention = NULL;
	return NULL;
}

void td_retention_free(struct td_retention *retention)
{
	td_indexer_stop(retention->store->indexer);
	pthread_join(retention->thread, NULL);
	free(retention);
}
