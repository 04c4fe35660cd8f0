// The daemon's side of one call: it sends the request, serves blobs, and explains failures.
//
// After any failure, and after the last message, the worker is back in its pool or dead.
#pragma once

#include "store/worker/client/calls.h"
#include "store/worker/client/lease.h"

// All zeroes is one that has not begun.
struct td_dialog {
	struct td_caller caller;
	enum td_lane lane;	  // in which to begin
	struct td_worker *worker; // NULL once the call is over
	struct td_writer message; // the request's body, and then the last that was received
};

// Borrows a worker. `query` is as for td_pool_lend().
TD_MUST_USE struct td_error *td_dialog_begin(struct td_dialog *dialog,
					     const struct td_caller *caller,
					     struct td_query_request *query);

// Sends what has been written to `message`.
TD_MUST_USE struct td_error *td_dialog_send(struct td_dialog *dialog, enum td_message_type type,
					    const struct td_fds *fds);

// Waits for the next piece of a reply.
TD_MUST_USE struct td_error *td_dialog_receive(struct td_dialog *dialog);

// Waits for a result, which comes in one message, and gives a reader of it.
TD_MUST_USE struct td_error *td_dialog_result(struct td_dialog *dialog, struct td_wire *ret);

// Waits until the worker has made room in a pipe, or closed it.
TD_MUST_USE struct td_error *td_dialog_wait_writable(struct td_dialog *dialog, int fd);

// Kills the worker if the call is not over.
void td_dialog_deinit(struct td_dialog *dialog);
#define TD_AUTO_EXCHANGE TD_CLEANUP(td_dialog_deinit)
