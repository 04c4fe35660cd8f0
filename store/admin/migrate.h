// Copying a data folder into an empty cluster. After any interruption, the same call carries on.
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"
#include "store/model/location.h"

struct td_migrate_totals {
	uint64_t traces, blobs;
	uint64_t new_blobs, new_bytes; // that this run copied
	bool was_done;		       // by an earlier run; the rest is then zero
};

// From the location's folder to its catalog and blobs. No daemon may be serving the folder.
TD_MUST_USE struct td_error *td_migrate(const struct td_location *location,
					struct td_migrate_totals *ret);
