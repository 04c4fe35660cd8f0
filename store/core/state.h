// What the parts of the store share. No other layer includes this.
#pragma once

#include "store/blobs/blobs.h"
#include "store/catalog/sql.h"
#include "store/core/answer_cache.h"
#include "store/core/atlases.h"
#include "store/core/copies.h"
#include "store/core/readiness.h"
#include "store/core/wakeup.h"
#include "store/model/options.h"
#include "store/model/record.h"
#include "store/worker/client/calls.h"

// Each has a pool of workers, so that none waits for another.
enum td_work { TD_WORK_UPLOAD, TD_WORK_INDEX, TD_WORK_QUERY, TD_WORK_DOWNLOAD, TD_WORK_COUNT };

// Only `wakeup`, `explanations` and `readiness` change while the store is open.
struct td_store {
	struct td_store_options options; // without `location`
	int folder_fd, lock_fd, spool_fd;
	char *spool_path; // absolute
	struct td_db *db;
	struct td_blobs *blobs;
	struct td_copies *copies;
	struct td_atlases *atlases;
	struct td_pool *pools[TD_WORK_COUNT];
	struct td_wakeup wakeup;
	struct td_answer_cache explanations;
	struct td_readiness readiness;
	struct td_leases *leases;
	struct td_indexer *indexer;
	struct td_retention *retention;
};
