// Who uses each blob.
//
// A blob lives while a trace, a module file or a hold names it. A writer commits a hold, puts its
// blobs, and then, in one transaction, adds lasting references and releases the hold. A crash at
// any point leaves a hold or a garbage row, and so no forgotten file. garbage.h removes what is
// unused.
#pragma once

#include "store/blobs/blobs.h"
#include "store/catalog/sql.h"

// `holder` is any text that no other writer uses.
void td_catalog_hold(struct td_tx *tx, const char *holder, const struct td_blob *list,
		     size_t count);
// What has no other use becomes garbage.
void td_catalog_release(struct td_tx *tx, const char *holder);

void td_catalog_refer(struct td_tx *tx, int64_t trace, const char *digest);
// NULL stands for all the trace's blobs.
void td_catalog_drop_references(struct td_tx *tx, int64_t trace, const char *digest);

// The posted files with this build id now last only while a trace uses them. NULL stands for any
// digest. False if there is none.
bool td_catalog_stop_keeping(struct td_tx *tx, const char *build_id, const char *digest);

// Of all blobs, each once, with those that are held and the garbage. It is a counter, not a scan.
uint64_t td_catalog_stored_bytes(struct td_tx *tx);

// Whether a trace or a module file names the blob.
bool td_catalog_is_used(struct td_tx *tx, const struct td_digest *digest);
bool td_catalog_is_held(struct td_tx *tx, const struct td_digest *digest);
// Reads up to `room` of the used blobs, in order of digest from the one after `after`.
size_t td_catalog_read_used(struct td_tx *tx, struct td_digest after, struct td_blob *ret,
			    size_t room);

// Call it once the blob has been removed.
void td_catalog_forget_blob(struct td_tx *tx, const struct td_digest *digest);
