// Copying a data folder, whether or not a daemon serves it. The copy is a data folder too.
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"

struct td_backup_options {
	const char *data_path;
	const char *target_path; // absent, empty, or an earlier backup of the same repository
	bool links;		 // hard links in place of copies
};

struct td_backup_totals {
	uint64_t traces, blobs;
	uint64_t new_blobs, new_bytes; // those that the target lacked
	uint64_t lost_indexes;	       // damaged, and left for the target to rebuild
};

// If this fails or is killed, the target is the earlier backup still, or has no catalog.
TD_MUST_USE struct td_error *td_backup(const struct td_backup_options *options,
				       struct td_backup_totals *ret);
