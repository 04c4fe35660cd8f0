// How a store is set up.
#pragma once

#include "store/model/location.h"
#include "trace/intake/upload.h"

// Pinned traces are exempt from all of it.
struct td_retention_policy {
	uint64_t max_age_ms; // 0 for any; a trace's own expiry overrides it
	uint64_t max_bytes;  // 0 for any
	uint64_t grace_ms; // the time to undo a start or an unpin; nothing newer goes for its size
};

// What time does to one trace, while it is not pinned.
struct td_expiry {
	const char *rule; // "expiresAt" or "retain-for"; NULL if neither applies
	int64_t due_at_ms;
	bool is_overdue;
	uint64_t grace_ms;
};

// In a cluster, a daemon may leave indexing or requests to others.
enum td_role { TD_ROLE_ALL, TD_ROLE_API, TD_ROLE_INDEXER };

struct td_store_options {
	struct td_location location;	 // the folder is created if need be
	struct td_upload_options upload; // its limits only
	uint64_t max_upload_bytes;	 // of any body, as it is sent
	uint64_t cache_bytes;		 // for local copies of a cluster's blobs
	uint64_t max_queued_jobs;	 // traces that wait for their first index
	uint64_t max_workers;		 // for each of uploads, queries and downloads
	uint64_t queue_timeout_ms;	 // how long a request may wait for a free worker
	uint64_t worker_memory_bytes;	 // for each worker
	uint64_t request_timeout_ms;	 // how long a worker may keep a request waiting
	uint64_t index_timeout_ms;
	uint64_t lease_ms; // how long other daemons wait for this one before they take over
	enum td_role role;
	struct td_retention_policy retention;
	bool forces_libipt; // new indexes do without the fast walker
};
