// Keeps a damaged blob from spreading: it is not given out, and an upload of its bytes replaces it.
#pragma once

#include "store/core/state.h"

// For a blob that the catalog names. If it is lost or damaged, this fails with TD_INTERNAL.
TD_MUST_USE struct td_error *td_store_open_sound(struct td_store *store,
						 const struct td_digest *digest, int *ret_fd);

// Whether the store's own copy is there, and matches its hash. An outage is a failure.
TD_MUST_USE struct td_error *td_store_is_sound(struct td_store *store,
					       const struct td_digest *digest, bool *ret);

// Replaces a damaged stored copy with the file that `folder_fd` has under the digest,
// and queues the traces that use it for indexing. The caller holds the blob.
TD_MUST_USE struct td_error *td_store_heal(struct td_store *store, int folder_fd,
					   const struct td_blob *blob);

// Passes `err` through, unless the trace has been deleted meanwhile: then it gives TD_NOT_FOUND.
TD_MUST_USE struct td_error *td_store_blame_deletion(struct td_store *store, const char *id,
						     struct td_error *err);
