// Finding, changing and deleting stored traces. An unknown id fails with TD_NOT_FOUND.
#pragma once

#include "store/model/baseline.h"
#include "store/model/failure_group.h"
#include "store/model/record.h"
#include "store/store.h"

TD_MUST_USE struct td_error *td_store_get_trace(struct td_store *store, const char *id,
						struct td_trace_record *ret);

// The same, once the trace has no indexing pending. At the timeout, or when jobs are stopped, it
// gives the trace as it is then.
TD_MUST_USE struct td_error *td_store_wait_trace(struct td_store *store, const char *id,
						 uint64_t timeout_ms, int client_fd,
						 struct td_trace_record *ret);

TD_MUST_USE struct td_error *td_store_get_expiry(struct td_store *store, const char *id,
						 struct td_expiry *ret);

// Newest first.
TD_MUST_USE struct td_error *td_store_list_traces(struct td_store *store,
						  const struct td_trace_filter *filter,
						  struct td_page *page, td_trace_visitor *visit,
						  void *context);

// The last seen first.
TD_MUST_USE struct td_error *td_store_list_failures(struct td_store *store,
						    const struct td_group_filter *filter,
						    struct td_page *page, td_group_visitor *visit,
						    void *context);

// The best first. The trace itself need not be indexed.
TD_MUST_USE struct td_error *td_store_list_baselines(struct td_store *store, const char *id,
						     struct td_baseline_filter filter,
						     td_baseline_visitor *visit, void *context);

// Whether to record that run and upload it if it passes. Its command is not empty.
TD_MUST_USE struct td_error *td_store_wants_baseline(struct td_store *store,
						     const struct td_test_run *run, bool *ret);

// All or nothing. A name or tag that breaks the limits fails with TD_BAD_ARGUMENT.
TD_MUST_USE struct td_error *td_store_patch_trace(struct td_store *store, const char *id,
						  const struct td_trace_patch *patch);

// Queues the trace for indexing, with all its tries, unless it is queued already.
TD_MUST_USE struct td_error *td_store_reindex_trace(struct td_store *store, const char *id);

// Also frees the blobs that nothing else uses. A pin refuses it with TD_CONFLICT.
TD_MUST_USE struct td_error *td_store_delete_trace(struct td_store *store, const char *id,
						   bool even_if_pinned);

// Fails with TD_CONFLICT while the trace has no index.
TD_MUST_USE struct td_error *td_store_list_threads(struct td_store *store, const char *id,
						   struct td_page *page, td_thread_visitor *visit,
						   void *context);

TD_MUST_USE struct td_error *td_store_list_modules(struct td_store *store, const char *id,
						   struct td_page *page, td_module_visitor *visit,
						   void *context);

enum td_stream_owner { TD_OWNER_THREAD, TD_OWNER_CPU };

// The PT bytes of a thread or CPU. `owner_id` is a decimal number or, for a thread, "main".
TD_MUST_USE struct td_error *td_store_open_raw(struct td_store *store, const char *id,
					       enum td_stream_owner owner, const char *owner_id,
					       struct td_stored_file *ret);
