// Copies the source positions of the code that ran from DWARF into the index, and the
// coverage of the compilation units that hold it.
#pragma once

#include "base/names.h"
#include "trace/index/block_counts.h"

// Adds to `inlined` the inlined functions that ran. Unreadable DWARF becomes a warning.
TD_MUST_USE struct td_error *td_positions_write(struct td_index_db *db,
						const struct td_source *source,
						const struct td_block_counts *counts,
						struct td_names *inlined,
						struct td_warnings *warnings);
