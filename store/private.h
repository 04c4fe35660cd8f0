// What the parts of the store share. No other layer includes this.
#pragma once

#include "store/blobs/blobs.h"
#include "store/build_id.h"
#include "store/catalog/sql.h"
#include "store/store.h"
#include "store/traces.h"
#include "store/worker/client/calls.h"

// Each has a pool of workers, so that none waits for another.
enum td_work { TD_WORK_UPLOAD, TD_WORK_INDEX, TD_WORK_QUERY, TD_WORK_DOWNLOAD, TD_WORK_COUNT };

// Nothing here changes while the store is open.
struct td_store {
	struct td_store_options options; // without `location`
	int folder_fd, lock_fd, spool_fd;
	char *spool_path; // absolute
	struct td_db *db;
	struct td_blobs *blobs;
	struct td_pool *pools[TD_WORK_COUNT];
	struct td_leases *leases;
	struct td_indexer *indexer;
	struct td_retention *retention;
};

struct td_caller td_store_caller(struct td_store *store, enum td_work work, int client_fd);

TD_MUST_USE struct td_error *td_store_open_blob(struct td_store *store,
						const struct td_digest *digest,
						struct td_stored_file *ret);

// Frees the blobs that have lost their last use. What a failure leaves goes the next time.
void td_store_collect(struct td_store *store);

// Each deletes in `tx`, commits it, logs that, and frees the blobs. `reason` is NULL for a user's
// request. `digest` is NULL for all the posted files with that id.
TD_MUST_USE struct td_error *td_store_commit_deletion(struct td_store *store, struct td_tx *tx,
						      int64_t row, const char *reason);
TD_MUST_USE struct td_error *td_store_commit_module_deletion(struct td_store *store,
							     struct td_tx *tx,
							     const struct td_build_id *id,
							     const char *digest,
							     const char *reason);

// Runs a deletion. If the disk is too full for it, it runs again in the room of the reserve.
typedef struct td_error *td_deletion(struct td_store *store, const char *id);
TD_MUST_USE struct td_error *td_store_with_reserve(struct td_store *store, td_deletion *run,
						   const char *id);

// Whether the trace has an index that this version can open.
static inline bool td_has_current_index(const struct td_trace_record *trace)
{
	return trace->has_index && trace->index_version == TD_INDEX_VERSION;
}

// TD_CONFLICT, with the reason why the trace has no index to answer from.
TD_RETURNS_ERROR struct td_error *td_error_not_indexed(const struct td_trace_record *trace);
