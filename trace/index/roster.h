// The names of the functions that ran, for the catalog.
#pragma once

#include "base/names.h"
#include "trace/index/build.h"
#include "trace/index/census.h"

// Puts into the summary the functions of the census's blocks, and then those of `inlined`.
TD_MUST_USE struct td_error *td_roster_fill(struct td_source *source,
					    const struct td_census *census,
					    const struct td_names *inlined,
					    struct td_index_summary *summary);
