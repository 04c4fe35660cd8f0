#include "store/traces.h"

#include "store/core/describe.h"
#include <inttypes.h>
#include <poll.h>

#include "base/clock.h"
#include "base/number.h"
#include "base/text.h"
#include "store/catalog/baselines.h"
#include "store/catalog/failure_groups.h"
#include "store/catalog/jobs.h"
#include "store/catalog/leases.h"
#include "store/catalog/modules.h"
#include "store/catalog/retention.h"
#include "store/catalog/search.h"
#include "store/catalog/traces.h"
#include "store/core/damage.h"
#include "store/core/files.h"
#include "store/jobs/deletion.h"
#include "store/model/labels.h"
#include "store/repository/reserve.h"
#include "store/worker/protocol/channel.h"
#include "trace/questions/query.h"

// How often a wait looks whether its client is still there, or another daemon has done the job.
#define MIN_CHECK_MS 20
#define MAX_CHECK_MS 500U

struct td_error *td_store_get_trace(struct td_store *store, const char *id,
				    struct td_trace_record *ret)
{
	TD_AUTO_RECORD struct td_trace_record trace = { 0 };
	TD_AUTO_TX struct td_tx tx = td_tx_begin(store->db, TD_TX_PEEK);
	td_catalog_get_trace(&tx, id, &trace);
	TD_TRY(td_tx_commit(&tx));
	*ret = td_trace_record_take(&trace);
	return NULL;
}

struct td_error *td_store_get_expiry(struct td_store *store, const char *id, struct td_expiry *ret)
{
	TD_AUTO_RECORD struct td_trace_record trace = { 0 };
	TD_AUTO_TX struct td_tx tx = td_tx_begin(store->db, TD_TX_READ);
	td_catalog_get_trace(&tx, id, &trace);
	*ret = td_catalog_expiry(&tx, &trace, &store->options.retention, td_catalog_now_ms(&tx));
	return td_tx_commit(&tx);
}

struct td_error *td_store_reindex_trace(struct td_store *store, const char *id)
{
	TD_AUTO_RECORD struct td_trace_record trace = { 0 };
	TD_AUTO_TX struct td_tx tx = td_tx_begin(store->db, TD_TX_WRITE);
	td_catalog_get_trace(&tx, id, &trace);
	if (!trace.indexing)
		td_catalog_queue_job(&tx, trace.row, TD_PRIORITY_REFRESH);
	TD_TRY(td_tx_commit(&tx));
	td_wakeup_notify(&store->wakeup);
	return NULL;
}

static bool has_hung_up(int client_fd)
{
	return poll(&(struct pollfd){ client_fd, POLLRDHUP }, 1, 0) > 0;
}

struct td_error *td_store_wait_trace(struct td_store *store, const char *id, uint64_t timeout_ms,
				     int client_fd, struct td_trace_record *ret)
{
	uint64_t began_ms = td_monotonic_ms();
	for (bool running = true;;) {
		uint64_t changes = td_wakeup_changes(&store->wakeup);
		TD_AUTO_RECORD struct td_trace_record trace = { 0 };
		TD_TRY(td_store_get_trace(store, id, &trace));
		uint64_t waited_ms = td_monotonic_ms() - began_ms;
		if (!trace.indexing || !running || waited_ms >= timeout_ms) {
			*ret = td_trace_record_take(&trace);
			return NULL;
		}
		if (has_hung_up(client_fd))
			return td_error_new(TD_UNAVAILABLE, "the client hung up");
		uint64_t pause_ms = TD_MIN(MIN_CHECK_MS + waited_ms / 8, MAX_CHECK_MS);
		running = td_wakeup_wait(&store->wakeup, changes,
					 TD_MIN(timeout_ms - waited_ms, pause_ms));
	}
}

static struct td_error *note_partial_trace(void *context, const struct td_trace_record *trace)
{
	(void)trace;
	struct td_page *page = context;
	page->caveat =
		"some traces lack part of their run; one is not listed if the function is not in what was kept, though it may have run";
	return NULL;
}

struct td_error *td_store_list_traces(struct td_store *store, const struct td_trace_filter *filter,
				      struct td_page *page, td_trace_visitor *visit, void *context)
{
	TD_AUTO_TX struct td_tx tx = td_tx_begin(store->db, TD_TX_READ);
	td_catalog_list_traces(&tx, filter, page, visit, context);
	if (filter->function) {
		struct td_trace_filter partial = *filter;
		partial.function = NULL;
		partial.is_partial = true;
		td_catalog_list_traces(&tx, &partial, &(struct td_page){ .limit = 1 },
				       note_partial_trace, page);
	}
	return td_tx_commit(&tx);
}

struct td_error *td_store_list_failures(struct td_store *store,
					const struct td_group_filter *filter, struct td_page *page,
					td_group_visitor *visit, void *context)
{
	TD_AUTO_TX struct td_tx tx = td_tx_begin(store->db, TD_TX_READ);
	td_catalog_list_failures(&tx, filter, td_catalog_now_ms(&tx), page, visit, context);
	return td_tx_commit(&tx);
}

struct td_error *td_store_list_baselines(struct td_store *store, const char *id,
					 struct td_baseline_filter filter,
					 td_baseline_visitor *visit, void *context)
{
	TD_AUTO_TX struct td_tx tx = td_tx_begin(store->db, TD_TX_READ);
	TD_AUTO_RECORD struct td_trace_record trace = { 0 };
	td_catalog_get_trace(&tx, id, &trace);
	if (!tx.error && !td_trace_is_pt(&trace))
		return td_error_not_pt();
	td_catalog_list_baselines(&tx, &trace, filter, visit, context);
	return td_tx_commit(&tx);
}

struct td_error *td_store_wants_baseline(struct td_store *store, const struct td_test_run *run,
					 bool *ret)
{
	TD_TRY(td_labels_check(run->name, run->tags, run->tag_count));
	TD_AUTO_RECORD struct td_trace_record record = { 0 };
	TD_TRY(td_describe_test_run(run, &record));
	TD_AUTO_TX struct td_tx tx = td_tx_begin(store->db, TD_TX_PEEK);
	*ret = td_catalog_wants_baseline(&tx, &record, td_catalog_now_ms(&tx));
	return td_tx_commit(&tx);
}

struct change {
	struct td_store *store;
	const char *id;
	const struct td_trace_patch *patch;
};

static struct td_error *apply_change(void *context)
{
	const struct change *change = context;
	TD_AUTO_TX struct td_tx tx = td_tx_begin(change->store->db, TD_TX_WRITE);
	int64_t row = td_catalog_find_trace(&tx, change->id);
	td_catalog_grant_grace(&tx, row, change->patch, td_catalog_now_ms(&tx));
	td_catalog_patch_trace(&tx, row, change->patch);
	return td_tx_commit(&tx);
}

struct td_error *td_store_patch_trace(struct td_store *store, const char *id,
				      const struct td_trace_patch *patch)
{
	TD_TRY(td_labels_check(patch->name, patch->tags, patch->tag_count));
	return td_reserve_run(store->folder_fd, apply_change, &(struct change){ store, id, patch });
}

static struct td_error *delete_trace(struct td_store *store, const char *id)
{
	TD_AUTO_TX struct td_tx tx = td_tx_begin(store->db, TD_TX_WRITE);
	return td_store_commit_deletion(store, &tx, td_catalog_find_trace(&tx, id), NULL);
}

static struct td_error *delete_unless_pinned(struct td_store *store, const char *id)
{
	TD_AUTO_TX struct td_tx tx = td_tx_begin(store->db, TD_TX_WRITE);
	TD_AUTO_RECORD struct td_trace_record trace = { 0 };
	td_catalog_get_trace(&tx, id, &trace);
	if (trace.pinned)
		return td_error_new(
			TD_CONFLICT,
			"the trace %s is pinned: unpin it first, or delete it with evenIfPinned=true (--even-if-pinned)",
			trace.id.text);
	return td_store_commit_deletion(store, &tx, trace.row, NULL);
}

struct td_error *td_store_delete_trace(struct td_store *store, const char *id, bool even_if_pinned)
{
	return td_store_with_reserve(store, even_if_pinned ? delete_trace : delete_unless_pinned,
				     id);
}

struct td_error *td_store_list_threads(struct td_store *store, const char *id, struct td_page *page,
				       td_thread_visitor *visit, void *context)
{
	TD_AUTO_TX struct td_tx tx = td_tx_begin(store->db, TD_TX_READ);
	if (td_catalog_list_threads(&tx, id, page, visit, context))
		return td_tx_commit(&tx);
	TD_AUTO_RECORD struct td_trace_record trace = { 0 };
	td_catalog_get_trace(&tx, id, &trace);
	if (!tx.error && !td_trace_is_pt(&trace))
		return td_error_not_pt();
	if (!tx.error && !trace.has_index)
		return td_error_not_indexed(&trace);
	return td_tx_commit(&tx);
}

struct td_error *td_store_list_modules(struct td_store *store, const char *id, struct td_page *page,
				       td_module_visitor *visit, void *context)
{
	TD_AUTO_TX struct td_tx tx = td_tx_begin(store->db, TD_TX_READ);
	td_catalog_list_modules(&tx, td_catalog_find_trace(&tx, id), page, visit, context);
	return td_tx_commit(&tx);
}

static struct td_error *find_owner(const struct td_trace_record *trace, enum td_stream_owner owner,
				   const char *text, uint64_t *ret)
{
	if (!td_trace_is_pt(trace))
		return td_error_not_pt();
	bool is_thread = owner == TD_OWNER_THREAD;
	bool is_main = is_thread && !strcmp(text, "main");
	if (!is_main && !td_parse_u64(text, 10, ret))
		return td_error_new(TD_BAD_ARGUMENT, "'%.64s' is not %s", text,
				    is_thread ? "a decimal tid or \"main\"" : "a CPU's number");
	if (is_thread != td_text_equal(trace->mode, td_mode_name(TD_PER_THREAD)))
		return td_error_new(TD_NOT_FOUND, "a %s trace keeps its PT bytes under %s",
				    trace->mode, is_thread ? "cpus/{id}/raw" : "threads/{tid}/raw");
	if (is_main && !trace->has_index)
		return td_error_not_indexed(trace);
	if (is_main)
		*ret = trace->main_tid;
	return NULL;
}

struct td_error *td_store_open_raw(struct td_store *store, const char *id,
				   enum td_stream_owner owner, const char *owner_id,
				   struct td_stored_file *ret)
{
	TD_AUTO_RECORD struct td_trace_record trace = { 0 };
	TD_TRY(td_store_get_trace(store, id, &trace));
	uint64_t number = 0;
	TD_TRY(find_owner(&trace, owner, owner_id, &number));

	struct td_digest digest;
	TD_AUTO_TX struct td_tx tx = td_tx_begin(store->db, TD_TX_READ);
	bool found = td_catalog_find_stream(&tx, trace.row, number, &digest);
	TD_TRY(td_tx_commit(&tx));
	if (!found)
		return td_error_new(TD_NOT_FOUND, "the trace has no PT bytes for %s %" PRIu64,
				    owner == TD_OWNER_THREAD ? "thread" : "CPU", number);
	return td_store_blame_deletion(store, id, td_store_open_blob(store, &digest, ret));
}
