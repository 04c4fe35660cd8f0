// Warnings for a decoded trace: what is wrong with it, and what the likely cause is.
#pragma once

#include "trace/index/build.h"
#include "trace/index/chunk.h"

// Appends to the summary's warnings. Its counts must be final.
TD_MUST_USE struct td_error *td_diagnose(const struct td_source *source,
					 const struct td_tally *tally,
					 struct td_index_summary *summary);
