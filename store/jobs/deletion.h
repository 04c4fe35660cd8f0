// Deletes traces and posted modules, for a user or for retention.
#pragma once

#include "store/core/state.h"
#include "store/model/build_id.h"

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
