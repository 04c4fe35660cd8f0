// Packs a flight recorder as a folder shaped like tracefs, which tracefs.h reads again.
#pragma once

#include "trace/bundle/pack.h"
#include "trace/kernel/flight/crash.h"
#include "trace/kernel/flight/flight.h"

#define TD_FLIGHT_FOLDER "tracing"

struct td_folder_contents {
	const struct td_flight *flight;
	const struct td_crash *crash;	// it counts as metadata
	bool has_metadata, has_symbols; // the pages are always there
	const char *labels; // the text of TD_LABELS_FILE, which counts as metadata; or NULL
};

// The caller finishes `out`.
TD_MUST_USE struct td_error *td_flight_pack(const struct td_folder_contents *contents,
					    enum td_archive_format format, struct td_writer *out);
