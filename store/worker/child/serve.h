// A worker's side of the protocol: the loop that takes requests.
#pragma once

#include "store/worker/protocol/channel.h"
#include "store/worker/protocol/wire.h"
#include "trace/bundle/files.h"

// What a handler borrows.
struct td_task {
	void *context;
	struct td_wire request;
	struct td_fds fds;
	const struct td_files *blobs; // lasts as long as the loop
	struct td_wire result;	      // writes a result
	struct td_writer *reply;      // or else this streams a reply; the loop finishes it
};

typedef struct td_error *td_task_handler(struct td_task *task);

// Serves TD_WORKER_FD, and ends the process as soon as the daemon goes, even in the middle of a
// call. Returns an exit status only if it cannot begin.
//
// `confine`, if not NULL, sees the first request before its handler, while there is one thread.
int td_worker_serve(td_task_handler *const handlers[TD_REQUEST_COUNT], td_task_handler *confine,
		    void *context);
