// Removing the blobs that nothing uses, without racing an upload of the same bytes.
//
// A local blob is removed inside the write transaction that finds it unused, so that cannot fall
// between a hold and its put. A remote one would keep all writers waiting. So that transaction only
// sets a tombstone, under which nobody may take a hold, and a second one clears it afterwards.
//
// A remover may stall for any time and then go on, and a request may arrive long after it was given
// up. So a tombstone that runs out proves nothing. Unless its own remover has had an answer to each
// request, the blob's key is doomed for good, and the next copy gets that of a new generation.
#pragma once

#include "store/blobs/blobs.h"
#include "store/catalog/leases.h"

#define TD_REMOVAL_BATCH 32

// Set `blobs`, and leave the rest zero.
struct td_removal {
	struct td_blobs *blobs;
	struct td_holder remover;
	uint64_t began_ms;
	struct td_blob list[TD_REMOVAL_BATCH];
	bool may_linger[TD_REMOVAL_BATCH];
	size_t count;
};

// `tx` must have found the blob neither used nor held.
void td_removal_add(struct td_removal *removal, struct td_tx *tx, const struct td_digest *digest);
// Commits `tx`, and removes the blobs. What a failure leaves is garbage for a later collection.
TD_MUST_USE struct td_error *td_removal_commit(struct td_removal *removal, struct td_tx *tx);

// False if one of them has a tombstone. Otherwise `tx` may hold them, and each is given the
// generation as which it must be put.
bool td_catalog_prepare_put(struct td_tx *tx, struct td_blob *list, size_t count);

// Makes a blob garbage, whether or not the catalog knows it. That does no harm to one in use.
void td_catalog_discard(struct td_tx *tx, const struct td_digest *digest);
// The same for a copy that was listed, whose generation a restored catalog may not know of.
void td_catalog_discard_copy(struct td_tx *tx, const struct td_blob *blob);

// Removes the garbage that is still unused, in short transactions of its own. While removal is
// paused, it leaves the garbage for a later call.
TD_MUST_USE struct td_error *td_catalog_collect(struct td_db *db, struct td_blobs *blobs);
