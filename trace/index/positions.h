// Copies the source positions of the code that ran from DWARF into the index.
#pragma once

#include "trace/index/database.h"
#include "trace/pt/source.h"

// `hits` says how often each of `count` blocks ran. Unreadable DWARF becomes a warning.
TD_MUST_USE struct td_error *td_positions_write(struct td_index_db *db,
						const struct td_source *source,
						const uint64_t *hits, size_t count,
						struct td_warnings *warnings);
