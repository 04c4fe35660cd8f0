// The daemon's side of one call: it sends the request, serves blobs, and explains failures.
//
// After any failure, and after the last message, the worker is back in its pool or dead.
#pragma once

#include "store/worker/lease.h"

// All zeroes is one that has not begun.
struct td_exchange {
	struct td_caller caller;
	struct td_worker *worker; // NULL once the call is over
	struct td_writer message; // the request's body, and then the last that was received
};

// Borrows a worker. `query` is as for td_pool_lend().
TD_MUST_USE struct td_error *td_exchange_begin(struct td_exchange *exchange,
					       const struct td_caller *caller,
					       struct td_query_request *query);

// Sends what has been written to `message`.
TD_MUST_USE struct td_error *td_exchange_send(struct td_exchange *exchange,
					      enum td_message_type type, const struct td_fds *fds);

// Waits for the next piece of a reply.
TD_MUST_USE struct td_error *td_exchange_receive(struct td_exchange *exchange);

// Waits for a result, which comes in one message, and gives a reader of it.
TD_MUST_USE struct td_error *td_exchange_result(struct td_exchange *exchange, struct td_wire *ret);

// Waits until the worker has made room in a pipe, or closed it.
TD_MUST_USE struct td_error *td_exchange_wait_writable(struct td_exchange *exchange, int fd);

// Kills the worker if the call is not over.
void td_exchange_deinit(struct td_exchange *exchange);
#define TD_AUTO_EXCHANGE TD_CLEANUP(td_exchange_deinit)
