// The threads that take jobs from the catalog's queue and run them. Thread-safe.
#pragma once

#include "store/core/state.h"

// How many jobs run at once.
unsigned td_indexer_runner_count(void);

TD_MUST_USE struct td_error *td_indexer_start(struct td_store *store, struct td_indexer **ret);

// Call it after a commit that deleted a trace. Stops its job, if that is running.
void td_indexer_cancel(struct td_indexer *indexer, const char *id);

// Stops the jobs that another daemon has taken over, or whose traces it has deleted.
TD_MUST_USE struct td_error *td_indexer_cancel_lost(struct td_indexer *indexer);

// Jobs in progress are cut short, and stay in the queue.
void td_indexer_stop(struct td_indexer *indexer);

// Stops it, and waits for its threads.
void td_indexer_free(struct td_indexer *indexer);
TD_DEFINE_CLEANUP(struct td_indexer, td_indexer_free)
