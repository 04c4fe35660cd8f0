// Finds the code that a perf.data names among the files that came with it.
#pragma once

#include "trace/bundle/bundle.h"
#include "trace/bundle/listing.h"
#include "trace/bundle/unpack/spool.h"

// Gives a `file`, and perhaps a `debug_file`, to each module that the sorted listing holds.
// `origin` is the perf.data's path there. Modules have the paths and build ids that perf recorded.
// So do the mappings in the kernel's space: that of "[kernel.kallsyms]" has the address of `_text`
// as its `file_offset`.
//
// Files that it makes go into the spool, whose folder `files` must open.
TD_MUST_USE struct td_error *td_perf_find_binaries(struct td_bundle *bundle,
						   const struct td_listing *listing,
						   const struct td_files *files, const char *origin,
						   struct td_spool *spool,
						   struct td_warnings *warnings);
