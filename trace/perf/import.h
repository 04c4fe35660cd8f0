// From a perf.data with Intel PT to a bundle.
//
// Modules get the paths and build ids that perf recorded, and no files; see binaries.h. A file that
// is cut, damaged or without Intel PT is TD_INVALID. `bundle` must be all zeroes, and the caller
// releases it, even after a failure.
#pragma once

#include "trace/bundle/bundle.h"
#include "trace/bundle/unpack/spool.h"

// Writes the packets and the context switches to the spool.
TD_MUST_USE struct td_error *td_perf_import(int fd, struct td_spool *spool,
					    struct td_bundle *bundle);

// The same modules, processes and mappings, but no streams or CPUs. It does not read the packets.
// The caller frees the kernel's release, which is empty if unknown.
TD_MUST_USE struct td_error *td_perf_outline(int fd, struct td_bundle *bundle, char **ret_release);
