// One recording that a client asked for. A thread of its own starts the collector, polls it, and
// stores the trace. Collections are counted references, and every function is thread-safe.
#pragma once

#include <sys/utsname.h>

#include "api/collections/plan.h"
#include "store/store.h"

struct td_collection;

// Each of these overrides those before it.
enum td_collection_ending {
	TD_ENDING_NONE,
	TD_ENDING_STOP,	   // store the trace, and let the target run on
	TD_ENDING_KILL,	   // kill a command, and store the trace
	TD_ENDING_DISCARD, // kill a command, and store nothing
};

// Returns at once. On success it takes the plan, and leaves it empty.
TD_MUST_USE struct td_error *td_collection_start(struct td_store *store,
						 struct td_collect_plan *plan,
						 struct td_collection **ret);

struct td_collection *td_collection_get(struct td_collection *collection);
// The last one waits for the collection's thread.
void td_collection_put(struct td_collection *collection);
TD_DEFINE_CLEANUP(struct td_collection, td_collection_put)
#define TD_AUTO_COLLECTION TD_CLEANUP(td_collection_putp)

const char *td_collection_id(const struct td_collection *collection);
// Whether tracing has begun.
bool td_collection_is_armed(struct td_collection *collection);
// Whether it still holds buffers or a command.
bool td_collection_is_running(struct td_collection *collection);

// Returns at once.
void td_collection_end(struct td_collection *collection, enum td_collection_ending ending);

// Fails if tracing cannot begin.
TD_MUST_USE struct td_error *td_collection_await_armed(struct td_collection *collection);
// Waits until it has finished or failed, for `timeout_ms` at most, or until the client hangs up.
void td_collection_await_outcome(struct td_collection *collection, uint64_t timeout_ms,
				 int client_fd);
// Waits until it is no longer running.
void td_collection_await_idle(struct td_collection *collection);
// A copy of why it failed, or NULL.
TD_MUST_USE struct td_error *td_collection_failure(struct td_collection *collection);

// A collection at one moment. It borrows everything.
struct td_collection_status {
	const char *id;
	const struct td_collect_plan *plan;
	const struct td_collect_settings *settings;
	const struct td_collect_sources *sources;
	int64_t created_at_ms;
	bool is_tracing, has_finished, has_failed, timed_out;
	const char *failure;		    // or why its trace is not stored yet; or NULL
	const int *wait_status;		    // of a command that has ended, or NULL
	const char *trace_id, *snapshot_id; // or NULL
};

// It runs under the collection's lock.
typedef void td_collection_visitor(void *context, const struct td_collection_status *status);

// The collection must be armed.
void td_collection_visit(struct td_collection *collection, td_collection_visitor *visit,
			 void *context);

// The rest fail with TD_CONFLICT once the recording is over.

// Stores what the buffers hold as a trace.
TD_MUST_USE struct td_error *td_collection_snapshot(struct td_collection *collection,
						    struct td_trace_record *ret);

// As td_collector_read(). A thread's `id` of 0 stands for the main thread.
TD_MUST_USE struct td_error *td_collection_read(struct td_collection *collection, bool is_cpu,
						uint64_t id, enum td_data_kind kind,
						uint64_t offset, uint64_t size,
						struct td_writer *out);

TD_MUST_USE struct td_error *td_collection_add_thread(struct td_collection *collection,
						      const struct td_thread_request *thread);
TD_MUST_USE struct td_error *td_collection_stop_thread(struct td_collection *collection,
						       uint64_t tid);

// Where this daemon's collections run.
static inline struct utsname td_this_host(void)
{
	struct utsname host = { 0 };
	uname(&host);
	return host;
}
