// A private folder in the spool, where files gather until they become blobs:
//
//     td_stage_open(), files are added, td_stage_put(), a write transaction that refers to the
//     blobs and ends with td_stage_commit(), td_stage_deinit()
//
// If that stops at any step, nothing stays behind. One thread at a time may use a stage.
#pragma once

#include "store/catalog/leases.h"
#include "store/core/state.h"

// All zeroes is one that is not open.
struct td_stage {
	struct td_store *store;
	struct td_holder holder; // also names the folder
	int fd;
	TD_VEC(struct td_blob) blobs; // the files to put, which the folder has under their digests
	bool keeps_plain;	      // none of them is packed
	bool is_holding;
};

TD_MUST_USE struct td_error *td_stage_open(struct td_store *store, struct td_stage *stage);

// Renames a file in the folder to its digest, and lists it in `blobs`.
TD_MUST_USE struct td_error *td_stage_add(struct td_stage *stage, const char *name,
					  const struct td_blob *blob);
// The same for a file whose digest is not known yet.
TD_MUST_USE struct td_error *td_stage_add_file(struct td_stage *stage, const char *name,
					       struct td_blob *ret);
TD_MUST_USE struct td_error *td_stage_add_text(struct td_stage *stage, const char *text,
					       struct td_blob *ret);

// Makes the listed files durable blobs, packed where that pays, and keeps them from collection.
TD_MUST_USE struct td_error *td_stage_put(struct td_stage *stage);

// From then on, a blob lasts only if something refers to it. Fails with TD_UNAVAILABLE if the
// hold was lost, since its blobs may be gone.
TD_MUST_USE struct td_error *td_stage_commit(struct td_stage *stage, struct td_tx *tx);

// No transaction may be open on this thread.
void td_stage_deinit(struct td_stage *stage);
