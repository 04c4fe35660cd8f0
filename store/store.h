// The repository: blobs, a catalog, indexing jobs, and the workers that parse uploaded bytes.
//
// Its operations are in traces.h, ingest.h, modules.h and answers.h. All are thread-safe, and may
// block. The process must ignore SIGPIPE, and pass the command "worker" to td_worker_main().
//
// Where a call takes a `client_fd`, that is the socket of whoever waits for the result, or -1. It
// is only polled: if the peer hangs up, the call gives up with TD_UNAVAILABLE.
#pragma once

#include "store/location.h"
#include "trace/intake/upload.h"

struct td_store;

// Pinned traces are exempt from all of it.
struct td_retention_policy {
	uint64_t max_age_ms; // 0 for any; a trace's own expiry overrides it
	uint64_t max_bytes;  // 0 for any
	uint64_t grace_ms; // the time to undo a start or an unpin; nothing newer goes for its size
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

// Everything but `location`.
struct td_store_options td_store_defaults(void);

// Migrates the catalog and resumes indexing. Starts threads, so block signals first. Fails with
// TD_CONFLICT if another daemon has the folder, or a newer version wrote it.
TD_MUST_USE struct td_error *td_store_open(const struct td_store_options *options,
					   struct td_store **ret);

// The first step of a shutdown: indexing stops, to resume at the next start, and every wait for
// it returns. Other calls still work, so that requests can finish.
void td_store_stop_jobs(struct td_store *store);

// Kills the workers, so that calls that are still blocked on one fail with TD_UNAVAILABLE.
void td_store_interrupt(struct td_store *store);

// No call, upload or answer may be in progress.
void td_store_close(struct td_store *store);
TD_DEFINE_CLEANUP(struct td_store, td_store_close)

// Fails unless the catalog answers, and a cluster's object store too.
TD_MUST_USE struct td_error *td_store_check(struct td_store *store);

enum td_role td_store_role(const struct td_store *store);
// Whether other daemons may serve the same repository.
bool td_store_is_shared(const struct td_store *store);

// All of `tracedepot worker`. Returns the exit status.
int td_worker_main(void);
