// An open PT trace, with its caches. Not thread-safe.
#pragma once

#include "base/names.h"
#include "trace/index/database.h"
#include "trace/index/omissions.h"
#include "trace/replay/flows.h"

struct td_trace {
	struct td_index_db db;
	struct td_bundle bundle;
	struct td_source source;
	struct td_flows flows;
	bool is_outdated; // see TD_OLDEST_INDEX_VERSION
	uint32_t main_thread;
	uint32_t omissions;	    // see enum td_omission
	struct td_names strings;    // read from the index, and kept as long as the trace
	struct td_map file_strings; // from a file's id to its number in `strings`
	struct td_own_cache *own;
	struct td_goroutines *goroutines; // made on demand
	struct td_file_list *file_list;	  // made on demand
	struct td_source_texts *texts;	  // made on demand
};

// Takes over `db`, and leaves it closed. `files` is copied, and its context must outlive the trace.
TD_MUST_USE struct td_error *td_trace_open(struct td_index_db *db, const struct td_files *files,
					   struct td_trace **ret);
void td_trace_close(struct td_trace *trace);
TD_DEFINE_CLEANUP(struct td_trace, td_trace_close)

// One thread of an open trace.
struct td_replay_thread {
	struct td_trace *trace;
	uint32_t id; // in the index
	uint64_t pid, tid, instructions;
};

// A TD_VEC.
struct td_replay_threads {
	struct td_replay_thread *items;
	size_t count, capacity;
};

// In place of an index: before a thread's start, or past its end.
#define TD_OUTSIDE UINT64_MAX

// Appends all of them, in the index's order.
TD_MUST_USE struct td_error *td_trace_threads(struct td_trace *trace,
					      struct td_replay_threads *threads);

TD_MUST_USE struct td_error *td_trace_thread(struct td_trace *trace, uint64_t tid,
					     struct td_replay_thread *ret);
// The one that failed, or else the first process's main thread.
TD_MUST_USE struct td_error *td_trace_main_thread(struct td_trace *trace,
						  struct td_replay_thread *ret);

// The caller frees it. Without a name, `*ret` stays as it is.
TD_MUST_USE struct td_error *td_thread_name(const struct td_replay_thread *thread, char **ret);

// A negative index counts from the end. The result is cut to fit, and may be
// the thread's length.
uint64_t td_thread_index(const struct td_replay_thread *thread, int64_t index);

// The instruction at `index`, or else the last; 0 in an empty thread.
static inline uint64_t td_thread_clamp(const struct td_replay_thread *thread, uint64_t index)
{
	return thread->instructions ? TD_MIN(index, thread->instructions - 1) : 0;
}

// Replaces the contents of a TD_VEC with one of the index's arrays: see trace/index/arrays.h.
#define td_trace_read_array(trace, name, vec)                                            \
	td_trace_read_items(trace, name, &(vec)->items, &(vec)->count, &(vec)->capacity, \
			    td_vec_item_size(vec))
TD_MUST_USE struct td_error *td_trace_read_items(struct td_trace *trace, const char *name,
						 void *items, size_t *count, size_t *capacity,
						 size_t item_size);
