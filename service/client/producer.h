// Turns a body that is written into one that can be read, with a thread between the two.
#pragma once

#include <pthread.h>
#include <sys/types.h>

#include "service/client/client.h"

struct td_producer {
	const struct td_body *body;
	pthread_t thread;
	int read_fd, write_fd;
	struct td_error *_Atomic error; // the body's own
};

// `ret` must not move until it is stopped.
TD_MUST_USE struct td_error *td_producer_start(const struct td_body *body, struct td_producer *ret);

// Returns 0 at the end of a complete body, and -1 if it failed.
ssize_t td_producer_read(struct td_producer *producer, void *data, size_t size);

// Ends the thread. Returns the body's error, if it failed before this call.
TD_MUST_USE struct td_error *td_producer_stop(struct td_producer *producer);
