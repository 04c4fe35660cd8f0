// Where each thread or goroutine of own code stood when the trace ended, and what it was waiting
// for.
#pragma once

#include "trace/replay/goroutines.h"
#include "trace/replay/outcome/failures.h"
#include "trace/replay/outcome/loops.h"
#include "trace/replay/outcome/wait_kinds.h"

// Of goroutines with different stacks, only the first and so many of the newest are examined.
#define TD_MAX_WAITING_STACKS 1024

struct td_wait {
	enum td_wait_kind kind;
	struct td_moment at; // its frame is an own one
	const char *callee;  // the function of others' code that it was in, or NULL
	struct td_loop loop; // that it spins or sleeps in, or all zeroes
	const struct td_goroutine *goroutine; // or NULL
	uint32_t goroutine_id;
	uint64_t count; // it stands for so many goroutines with the same stack; 1 for a thread
};

enum td_process_end {
	TD_PROCESS_ENDED, // by itself
	TD_PROCESS_DEADLOCKED,
	TD_PROCESS_TIMED_OUT, // as Go's `testing` found
};

// All zeroes is an empty one.
struct td_waits {
	TD_VEC(struct td_wait) list; // threads and then goroutines, oldest first
	struct td_map ends;	     // from a pid to an enum td_process_end, unless it was cut off
	uint64_t threads, examined_threads;
};

// Whether something outside the command, such as a time limit, ended the run.
bool td_was_cut_off(const struct td_trace *trace);

// Examines the newest threads, which are likeliest to live, and the main one. Call
// td_waits_deinit() even after a failure.
TD_MUST_USE struct td_error *td_waits_read(struct td_trace *trace, size_t max_threads,
					   struct td_waits *waits);
void td_waits_deinit(struct td_waits *waits);
