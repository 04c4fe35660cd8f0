// The thread that deletes what the store's retention policy no longer keeps.
#pragma once

#include "store/core/state.h"

// The indexer must be running. Retention stops when that does.
TD_MUST_USE struct td_error *td_retention_start(struct td_store *store, struct td_retention **ret);
// Stops the store's jobs, and waits for the thread.
void td_retention_free(struct td_retention *retention);
TD_DEFINE_CLEANUP(struct td_retention, td_retention_free)
