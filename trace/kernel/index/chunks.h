// Writes the part of an index that finds events: see schema.h.
#pragma once

#include "trace/index/build.h"
#include "trace/index/database.h"

// Merges each instance of the flight that is stored in `db`. Adds to the summary's events and
// warnings.
TD_MUST_USE struct td_error *td_chunks_build(struct td_index_db *db,
					     struct td_index_summary *summary);
