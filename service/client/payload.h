// Sends a trace to a server, with a progress bar on a terminal.
#pragma once

#include "service/client/client.h"
#include "trace/bundle/bundle.h"
#include "trace/bundle/listing.h"

// It borrows all its members.
struct td_payload {
	// Either a bundle, which is packed and compressed on the way,
	const struct td_bundle *bundle;
	const struct td_files *files;
	// or, if that is NULL, a file or pipe that goes as it is.
	int fd;
	// If set, these go, with the modules' files. The bundle is only the outline of a perf.data,
	// or is empty for a tracefs folder.
	const struct td_listing *loose_files;
};

// Writes a payload that has a bundle as a tar. The caller finishes `out`.
TD_MUST_USE struct td_error *td_payload_pack(const struct td_payload *payload,
					     struct td_writer *out);

// POSTs to `target`, and returns the reply, which the caller puts. A pipe gets no retries.
TD_MUST_USE struct td_error *td_payload_send(struct td_client *client, const char *target,
					     const struct td_payload *payload, unsigned retries,
					     struct json_object **ret);
