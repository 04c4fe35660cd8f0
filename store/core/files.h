// How the store's parts and their workers get at blobs.
#pragma once

#include "store/core/state.h"

struct td_caller td_store_caller(struct td_store *store, enum td_work work, int client_fd);

// An `open_atlas` for such a caller, whose asking counts towards making one.
TD_MUST_USE struct td_error *td_store_want_atlas(void *store, const char *key,
						 const char *debug_key, int *ret_fd);

TD_MUST_USE struct td_error *td_store_open_blob(struct td_store *store,
						const struct td_digest *digest,
						struct td_stored_file *ret);

// Frees the blobs that have lost their last use. What a failure leaves goes the next time.
void td_store_collect(struct td_store *store);
