// A repository's identity: a random id in its catalog, and a mark with the same among its blobs.
// A catalog frees the blobs that it does not use, so it must never be given another's.
#pragma once

#include "store/blobs/blobs.h"
#include "store/catalog/sql.h"

struct td_repository {
	struct td_blobs_mark id; // empty until the catalog first meets its blobs
	bool is_bound;		 // their place has been marked
	bool is_new;		 // by this very call, and before any upload
};

struct td_repository td_identity_read(struct td_tx *tx);

// Fails with TD_CONFLICT unless the two belong together. A new pair is given an identity, and so is
// one that was written without. `ret` may be NULL.
TD_MUST_USE struct td_error *td_identity_bind(struct td_db *db, struct td_blobs *blobs,
					      struct td_repository *ret);
