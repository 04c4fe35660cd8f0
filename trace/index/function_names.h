// The names of the functions that ran, for the catalog.
#pragma once

#include "base/names.h"
#include "trace/index/block_counts.h"
#include "trace/index/build.h"

// Puts into the summary the functions of the counted blocks, and then those of `inlined`.
TD_MUST_USE struct td_error *td_function_names_fill(struct td_source *source,
						    const struct td_block_counts *counts,
						    const struct td_names *inlined,
						    struct td_index_summary *summary);

// Puts into the summary as many of `names` as the catalog takes, and warns of the rest.
TD_MUST_USE struct td_error *td_function_names_keep(const struct td_names *names,
						    struct td_index_summary *summary);
