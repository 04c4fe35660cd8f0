#include "store/store.h"

#include <fcntl.h>
#include <limits.h>
#include <time.h>
#include <unistd.h>

#include "base/cores.h"
#include "base/log.h"
#include "base/text.h"
#include "store/catalog/jobs.h"
#include "store/common/disk.h"
#include "store/core/files.h"
#include "store/core/leases.h"
#include "store/core/state.h"
#include "store/jobs/indexer.h"
#include "store/jobs/retention.h"
#include "store/repository/layout.h"
#include "store/repository/reserve.h"
#include "store/worker/client/process.h"

// Workers spend much of their time waiting for clients, so there are more of them than cores.
#define WORKERS_PER_CORE 4
#define MIN_WORKERS 32U
#define MIN_IDLE_QUERY_WORKERS 8U

struct td_store_options td_store_defaults(void)
{
	return (struct td_store_options){
		.upload = td_upload_defaults(),
		.max_upload_bytes = td_upload_defaults().max_unpacked_bytes,
		.cache_bytes = UINT64_C(10) << 30,
		.max_queued_jobs = 10000,
		.max_workers = TD_MAX(MIN_WORKERS, WORKERS_PER_CORE * td_core_count()),
		.queue_timeout_ms = UINT64_C(60) * 1000,
		.worker_memory_bytes = UINT64_C(8) << 30,
		.request_timeout_ms = UINT64_C(5) * 60 * 1000,
		.retention.grace_ms = UINT64_C(10) * 60 * 1000,
		.index_timeout_ms = UINT64_C(60) * 60 * 1000,
		.lease_ms = 10000,
	};
}

static struct td_error *end_all_leases(struct td_store *store)
{
	TD_AUTO_TX struct td_tx tx = td_tx_begin(store->db, TD_TX_LAZY);
	td_catalog_end_lapsed_leases(&tx, INT64_MAX);
	td_catalog_resume_jobs(&tx);
	TD_TRY(td_tx_commit(&tx));
	td_store_collect(store);
	return NULL;
}

// Clears away what the last run had in progress. In a cluster, its leases have to run out.
static struct td_error *recover(struct td_store *store)
{
	if (!td_store_is_shared(store))
		TD_TRY(end_all_leases(store));
	td_reserve_fill(store->folder_fd);
	return NULL;
}

static struct td_error *open_folder(struct td_store *store, const char *path,
				    struct td_repository *ret)
{
	TD_TRY(td_disk_open_folder(AT_FDCWD, path, &store->folder_fd));
	TD_AUTO_FREE char *absolute = realpath(path, NULL);
	if (!absolute)
		return td_error_os("cannot resolve its path");
	TD_TRY(store->db ? td_layout_join_cluster(store->folder_fd) :
			   td_layout_check(store->folder_fd));
	TD_TRY(td_layout_lock(store->folder_fd, &store->lock_fd));
	td_reserve_release(store->folder_fd);
	if (!store->db) {
		TD_TRY(td_layout_open_catalog(store->folder_fd, absolute, true, &store->db));
		TD_TRY(td_layout_open_blobs(store->folder_fd, store->db, &store->blobs, ret));
	}
	// A backup that is served is a repository of its own, which no later backup may replace.
	if (td_layout_is_backup(store->folder_fd))
		TD_TRY(td_disk_remove(store->folder_fd, TD_BACKUP_NAME));
	TD_TRY(td_layout_open_spool(store->folder_fd, &store->spool_fd));
	TD_TRY_ALLOC(store->spool_path, td_format("%s/" TD_SPOOL_NAME, absolute));
	TD_TRY(td_atlases_new(&store->atlases));
	return td_copies_new(store->spool_fd, &store->copies);
}

static struct td_error *open_pools(struct td_store *store)
{
	td_process_log_sandbox_gaps();
	unsigned workers = (unsigned)TD_MIN(store->options.max_workers, UINT_MAX);
	unsigned idle = TD_MAX(MIN_IDLE_QUERY_WORKERS, 2 * td_core_count());
	struct td_pool_options pools[TD_WORK_COUNT] = {
		[TD_WORK_UPLOAD] = { "uploads", .max_workers = workers },
		[TD_WORK_INDEX] = { "indexing jobs", .max_workers = td_indexer_runner_count(),
				    .timeout_ms = store->options.index_timeout_ms,
				    .timeout_flag = "--index-timeout",
				    .timeout_code = TD_INTERNAL },
		[TD_WORK_QUERY] = { "queries", .max_workers = workers, .max_idle = idle },
		[TD_WORK_DOWNLOAD] = { "downloads", .max_workers = workers, .max_idle = 1 },
	};
	for (size_t work = 0; work < TD_WORK_COUNT; work++) {
		pools[work].wait_ms = store->options.queue_timeout_ms;
		pools[work].memory_bytes = store->options.worker_memory_bytes;
		if (work != TD_WORK_INDEX) {
			pools[work].timeout_ms = store->options.request_timeout_ms;
			pools[work].timeout_flag = "--request-timeout";
			pools[work].timeout_code = TD_UNAVAILABLE;
		}
		TD_TRY(td_pool_open(&pools[work], &store->pools[work]));
	}
	return NULL;
}

static void log_repository(const struct td_repository *repository,
			   const struct td_location *location)
{
	if (repository->is_new)
		td_log(TD_LOG_WARNING, "this is a new repository, with no traces",
		       td_log_text("id", repository->id.text),
		       td_log_text(
			       "remedy",
			       location->catalog_url ?
				       "if you expected some, stop and check --catalog and --blobs" :
				       "if you expected some, stop and check --data and its mount"));
	else
		td_log(TD_LOG_INFO, "repository opened", td_log_text("id", repository->id.text));
}

static struct td_error *cancel_lost_jobs(struct td_store *store)
{
	return td_indexer_cancel_lost(store->indexer);
}

struct td_error *td_store_open(const struct td_store_options *options, struct td_store **ret)
{
	TD_CLEANUP(td_store_closep) struct td_store *store = NULL;
	TD_TRY_ALLOC(store, malloc(sizeof(*store)));
	*store = (struct td_store){ .options = *options,
				    .wakeup = TD_WAKEUP_INIT,
				    .explanations = TD_ANSWER_CACHE_INIT,
				    .readiness = TD_READINESS_INIT,
				    .folder_fd = -1,
				    .lock_fd = -1,
				    .spool_fd = -1 };
	store->options.location = (struct td_location){ 0 };
	const struct td_location *location = &options->location;
	if (location->catalog_url)
		TD_TRY(td_layout_connect_catalog(location->catalog_url, TD_DB_DAEMON, &store->db));
	struct td_repository repository = { 0 };
	struct td_error *err = open_folder(store, location->data_path, &repository);
	TD_TRY(td_error_wrap(err, "cannot use the data folder '%s'", location->data_path));
	if (location->blobs_url)
		TD_TRY(td_layout_connect_blobs(location->blobs_url, store->db, store->folder_fd,
					       options->cache_bytes, &store->blobs, &repository));
	log_repository(&repository, location);
	err = recover(store);
	TD_TRY(td_error_wrap(err, "cannot use the data folder '%s'", location->data_path));
	TD_TRY(open_pools(store));
	TD_TRY(td_leases_open(store, &store->leases));
	TD_TRY(td_indexer_start(store, &store->indexer));
	TD_TRY(td_leases_start(store->leases, cancel_lost_jobs));
	TD_TRY(td_retention_start(store, &store->retention));
	*ret = TD_TAKE(store);
	return NULL;
}

void td_store_stop_jobs(struct td_store *store)
{
	td_indexer_stop(store->indexer);
}

void td_store_interrupt(struct td_store *store)
{
	td_store_stop_jobs(store);
	for (size_t work = 0; work < TD_WORK_COUNT; work++)
		td_pool_interrupt(store->pools[work]);
	if (store->blobs->interrupt)
		store->blobs->interrupt(store->blobs);
}

void td_store_close(struct td_store *store)
{
	td_retention_freep(&store->retention);
	if (store->leases)
		td_leases_stop(store->leases);
	td_indexer_freep(&store->indexer);
	td_leases_freep(&store->leases);
	for (size_t work = 0; work < TD_WORK_COUNT; work++)
		td_pool_close(store->pools[work]);
	td_atlases_free(store->atlases);
	td_copies_free(store->copies);
	if (store->blobs)
		store->blobs->close(store->blobs);
	td_db_close(store->db);
	td_closep(&store->spool_fd);
	td_closep(&store->lock_fd);
	td_closep(&store->folder_fd);
	td_answer_cache_deinit(&store->explanations);
	td_readiness_deinit(&store->readiness);
	free(store->spool_path);
	free(store);
}

struct td_error *td_store_check(struct td_store *store)
{
	return td_readiness_check(store);
}

enum td_role td_store_role(const struct td_store *store)
{
	return store->options.role;
}

bool td_store_is_shared(const struct td_store *store)
{
	return td_db_is_shared(store->db);
}
