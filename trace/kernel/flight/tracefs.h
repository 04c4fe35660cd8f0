// A folder shaped like /sys/kernel/tracing.
#pragma once

#include "trace/bundle/bundle.h"
#include "trace/bundle/listing.h"
#include "trace/bundle/unpack/spool.h"
#include "trace/kernel/flight/flight.h"

// Whether the path ends in per_cpu/cpuN/trace_pipe_raw.
bool td_tracefs_is_buffer(const char *path);

// Whether a file at this path from the top of tracefs is one that is read.
bool td_tracefs_wants(const char *path);

// The bytes in a buffer's path before the top of tracefs.
size_t td_tracefs_top_length(const char *path);

// Fills `ret` with the files that are read of the folder that has this buffer, by their paths from
// its top. The events' formats, of which there are thousands, become one new file in the spool.
TD_MUST_USE struct td_error *td_tracefs_gather(const struct td_listing *upload, const char *buffer,
					       struct td_spool *spool, struct td_listing *ret);

// Reads what td_tracefs_gather() gave. It and `files` must outlive the flight, which the caller
// releases even after a failure.
TD_MUST_USE struct td_error *td_tracefs_read(const struct td_listing *listing,
					     const struct td_files *files,
					     struct td_warnings *warnings,
					     struct td_flight *flight);

struct td_crash;

// What a folder that was extracted from a dump tells of the crash. It sets only what is there.
TD_MUST_USE struct td_error *td_tracefs_read_crash(const struct td_listing *listing,
						   const struct td_files *files,
						   struct td_crash *crash);

// The new file holds the system, name and text of each format, with a NUL after each.
#define TD_TRACEFS_FORMATS "formats"
#define TD_TRACEFS_INSTANCES "instances/"
#define TD_TRACEFS_MAX_TEXT_BYTES (256 << 20)

// The rest of a path after "instances/NAME/", or else all of it.
const char *td_tracefs_in_instance(const char *path);
