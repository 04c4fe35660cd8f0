// A private folder in the spool, for files on their way into the store. What a crash leaves there
// is cleared at the next start.
#pragma once

#include "store/store.h"

// All zeroes is one that is not open.
struct td_scratch {
	char *path; // absolute
};

TD_MUST_USE struct td_error *td_scratch_open(struct td_store *store, struct td_scratch *scratch);

// Removes the folder with all that it holds.
void td_scratch_deinit(struct td_scratch *scratch);
