// Sends a trace to a server, with a progress bar on a terminal.
#pragma once

#include "service/client.h"
#include "trace/bundle/bundle.h"

// It borrows all its members.
struct td_payload {
	// Either a bundle, which is packed and compressed on the way,
	const struct td_bundle *bundle;
	const struct td_files *files;
	// or, if that is NULL, a file or pipe that goes as it is.
	int fd;
};

// POSTs to `target`, and returns the reply, which the caller puts. A pipe gets no retries.
TD_MUST_USE struct td_error *td_payload_send(struct td_client *client, const char *target,
					     const struct td_payload *payload, unsigned retries,
					     struct json_object **ret);
