// The repository: blobs, a catalog, indexing jobs, and the workers that parse uploaded bytes.
//
// Its operations are in traces.h, modules.h, answers.h and ingest/ingest.h. All are thread-safe,
// and may block. The process must ignore SIGPIPE, and pass the command "worker" to
// td_worker_main().
//
// Where a call takes a `client_fd`, that is the socket of whoever waits for the result, or -1. It
// is only polled: if the peer hangs up, the call gives up with TD_UNAVAILABLE.
#pragma once

#include "store/model/options.h"

struct td_store;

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

// Fails unless the catalog, the data folder and the blobs can all be written to. It seldom writes.
TD_MUST_USE struct td_error *td_store_check(struct td_store *store);

enum td_role td_store_role(const struct td_store *store);
// Whether other daemons may serve the same repository.
bool td_store_is_shared(const struct td_store *store);
