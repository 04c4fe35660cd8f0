// Checking a repository, whether or not a daemon serves it.
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"
#include "store/model/location.h"

struct td_fsck_options {
	struct td_location location;
	// Queues lost and damaged indexes for rebuilding, and removes stray blobs.
	bool repairs;
	// Gets each fault, and then each thing that it touches, as a detail.
	void (*report)(const char *line, bool is_detail);
};

struct td_fsck_totals {
	uint64_t traces, blobs, bytes;
	uint64_t faults, repaired;		      // the first includes the second
	uint64_t rebuildable;			      // faults that a repair would mend
	uint64_t strays, stray_bytes, strays_removed; // blobs that nothing uses, which is no fault
};

// Faults are no failure, unless they keep the catalog from being read.
TD_MUST_USE struct td_error *td_fsck(const struct td_fsck_options *options,
				     struct td_fsck_totals *ret);
