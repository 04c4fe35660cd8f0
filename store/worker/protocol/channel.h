// Messages between the daemon and a worker, on a SOCK_SEQPACKET pair. Not thread-safe.
//
// The daemon sends a request. The worker sends any number of TD_MESSAGE_OPEN and TD_MESSAGE_READ,
// each of which the daemon answers, and of TD_MESSAGE_DATA. Then it ends the call with
// TD_MESSAGE_DONE or TD_MESSAGE_FAILED. messages.h has the bodies.
#pragma once

#include <stdbool.h>

#include "base/file.h"
#include "base/writer.h"

// Where a worker finds its end.
#define TD_WORKER_FD 3

#define TD_MAX_MESSAGE_BYTES ((size_t)512 << 20)
#define TD_MAX_MESSAGE_FDS 2

enum td_message_type {
	TD_REQUEST_UPLOAD,  // with the body's pipe and the spool folder
	TD_REQUEST_INSPECT, // with the file
	TD_REQUEST_INDEX,
	TD_REQUEST_QUERY,
	TD_REQUEST_SAVE,
	TD_REQUEST_FINDINGS,
	TD_REQUEST_ATLAS,
	TD_REQUEST_COUNT,

	TD_MESSAGE_OPEN = TD_REQUEST_COUNT, // a blob: see blob_request.h
	TD_MESSAGE_READ,		    // part of a blob that is far
	TD_MESSAGE_DATA,		    // a piece of a reply
	TD_MESSAGE_DONE,		    // the result, or the last piece of a reply
	TD_MESSAGE_FAILED,		    // an error
	TD_MESSAGE_PART,		    // within the channel: more of the message follows
};

struct td_fds {
	int items[TD_MAX_MESSAGE_FDS];
	size_t count;
};

void td_fds_close(struct td_fds *fds);

struct td_channel {
	int fd;
	int client_fd;	      // waits fail if this socket's peer hangs up; or -1
	uint64_t deadline_ms; // on td_monotonic_ms(), or 0 for none
	// Why an operation failed, where the error cannot say it.
	bool peer_gone, timed_out;
};

// Waits for poll events on `fd`, under the channel's deadline and client.
TD_MUST_USE struct td_error *td_channel_wait(struct td_channel *channel, int fd, short events);

// `fds` stay the caller's, and may be NULL.
TD_MUST_USE struct td_error *td_channel_send(struct td_channel *channel, enum td_message_type type,
					     struct td_bytes body, const struct td_fds *fds);
TD_MUST_USE struct td_error *td_channel_send_error(struct td_channel *channel,
						   const struct td_error *err);

// Replaces what `body` holds. The caller closes `fds`, even after a failure; with NULL, any that
// come are dropped.
TD_MUST_USE struct td_error *td_channel_receive(struct td_channel *channel, struct td_writer *body,
						struct td_fds *fds, enum td_message_type *ret);

// What a writer without a sink holds.
static inline struct td_bytes td_message_bytes(const struct td_writer *body)
{
	return (struct td_bytes){ (const uint8_t *)body->data, body->size };
}
