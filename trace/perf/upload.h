// An upload whose recording is a perf.data.
#pragma once

#include "trace/bundle/bundle.h"
#include "trace/bundle/listing.h"
#include "trace/bundle/unpack/spool.h"

// Imports it, with the binaries that the listing holds.
TD_MUST_USE struct td_error *td_perf_upload_read(const struct td_listing *listing,
						 const struct td_entry *perf_data, int spool_fd,
						 struct td_spool_limits limits,
						 struct td_warnings *warnings,
						 struct td_bundle *ret);
