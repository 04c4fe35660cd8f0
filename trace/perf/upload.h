// An upload whose recording is a perf.data.
#pragma once

#include "trace/bundle/listing.h"
#include "trace/bundle/unpack/spool.h"
#include "trace/upload.h"

// Sets *ret to the perf.data to read, or to NULL if there is none or a description comes first.
TD_MUST_USE struct td_error *td_perf_upload_find(const struct td_listing *listing,
						 const struct td_files *files,
						 const struct td_upload_options *options,
						 const struct td_entry **ret);

// Imports it, with the binaries that the listing holds.
TD_MUST_USE struct td_error *td_perf_upload_read(const struct td_listing *listing,
						 const struct td_entry *perf_data, int spool_fd,
						 struct td_spool_limits limits,
						 struct td_warnings *warnings,
						 struct td_bundle *ret);
