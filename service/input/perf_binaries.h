// Finds, on this machine, the binaries that a perf.data names.
#pragma once

#include "trace/bundle/bundle.h"

struct td_perf_places {
	const char *symfs;   // a folder that the user chose, or NULL
	const char *beside;  // the folder of the perf.data
	const char *archive; // where `perf archive` would have written
	const char *scratch; // an empty folder, for the vDSO and that archive's files
	const char *release; // of the kernel that was recorded; empty if unknown
	bool has_kcore;
};

// Gives files to the modules of an outline. Their build ids stay as perf recorded them.
TD_MUST_USE struct td_error *td_perf_binaries_gather(struct td_bundle *bundle,
						     const struct td_perf_places *places,
						     struct td_warnings *warnings);
