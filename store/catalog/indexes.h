// Giving up an index that is damaged. It is derived, so a job can make it again.
#pragma once

#include "base/hash.h"
#include "store/catalog/sql.h"

// Gives a trace whose index the blob is, or 0.
int64_t td_catalog_find_indexed(struct td_tx *tx, const struct td_digest *digest);

// Each such trace goes back to `indexing`, and gets a job.
void td_catalog_drop_index(struct td_tx *tx, const struct td_digest *digest);
