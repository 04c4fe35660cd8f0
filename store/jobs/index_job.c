#include "store/jobs/index_job.h"

#include "base/clock.h"
#include "base/log.h"
#include "store/catalog/retention.h"
#include "store/catalog/traces.h"
#include "store/common/counts.h"
#include "store/core/describe.h"
#include "store/core/files.h"
#include "store/core/leases.h"
#include "store/core/stage.h"

#define MAX_TRIES 3
#define RETRY_PAUSE_MS 500
// For trouble that is not the trace's, and so costs it no try.
#define OUTAGE_PAUSE_MS 10000
// For a job that is due, but that another transaction has locked.
#define LOCKED_PAUSE_MS 20

struct td_error *td_index_job_claim(struct td_store *store, struct td_index_job *job,
				    uint64_t *ret_pause_ms)
{
	struct td_holder *holder = &job->claim.holder;
	TD_TRY(td_random_hex(sizeof(*holder) / 2, holder->text));
	TD_AUTO_TX struct td_tx tx = td_tx_begin(store->db, TD_TX_ROWS);
	int64_t now_ms = td_catalog_now_ms(&tx);
	if (td_catalog_claim_job(&tx, now_ms, &job->claim)) {
		td_leases_take(store->leases, &tx, holder);
		td_catalog_read_trace(&tx, job->claim.trace, &job->trace);
		td_catalog_read_fills(&tx, job->claim.trace, &job->fills);
	} else {
		int64_t next_ms = td_catalog_next_job_ms(&tx);
		*ret_pause_ms = next_ms > now_ms ? (uint64_t)(next_ms - now_ms) : LOCKED_PAUSE_MS;
	}
	return td_tx_commit(&tx);
}

static struct td_error *build(const struct td_stage *stage, const struct td_index_job *job,
			      struct td_index_summary *ret)
{
	struct td_caller caller = td_store_caller(stage->store, TD_WORK_INDEX, job->cancel_fd);
	caller.blobs.open_atlas = td_store_want_atlas;
	struct td_stored_bundle bundle = { job->trace.description, job->fills.list.items,
					   job->fills.list.count };
	return td_call_index(&caller, &bundle, stage->fd, stage->store->options.forces_libipt, ret);
}

// In a worker of its own, so that nothing here can cost a trace its index.
static struct td_error *find_failures(struct td_store *store, const struct td_index_job *job,
				      const struct td_digest *index, struct td_findings *ret)
{
	if (!td_trace_is_pt(&job->trace) || td_trace_outcome(&job->trace) != TD_OUTCOME_FAILED)
		return NULL;
	struct td_caller caller = td_store_caller(store, TD_WORK_INDEX, job->cancel_fd);
	TD_CLEANUP(td_error_freep) struct td_error *err = td_call_findings(&caller, index, ret);
	if (!err || err->code == TD_UNAVAILABLE)
		return TD_TAKE(err);
	td_log(TD_LOG_WARNING, "cannot find a trace's failures",
	       td_log_text("id", job->trace.id.text), td_log_text("error", err->message));
	return NULL;
}

static struct td_error *publish(struct td_stage *stage, const struct td_index_job *job,
				const struct td_index_summary *summary)
{
	TD_CLEANUP(td_warnings_deinit) struct td_warnings warnings = { 0 };
	TD_TRY(td_describe_warnings(&job->claim.upload_warnings, &summary->warnings, &warnings));
	struct td_blob blob;
	TD_TRY(td_stage_add_file(stage, TD_INDEX_FILE, &blob));
	TD_TRY(td_stage_put(stage));
	TD_CLEANUP(td_findings_deinit) struct td_findings findings = { 0 };
	TD_TRY(find_failures(stage->store, job, &blob.digest, &findings));

	struct td_new_index index = {
		.digest = blob.digest,
		.size_bytes = blob.size_bytes,
		.version = TD_INDEX_VERSION,
		.code_version = job->claim.code_version,
		.summary = summary,
		.warnings = &warnings,
		.findings = &findings,
	};
	TD_AUTO_TX struct td_tx tx = td_tx_begin(stage->store->db, TD_TX_WRITE);
	if (!td_catalog_owns_job(&tx, &job->claim))
		td_tx_fail(&tx, td_error_new(TD_CONFLICT, "the job is no longer this daemon's"));
	td_catalog_set_index(&tx, job->claim.trace, &index);
	td_catalog_weigh_trace(&tx, job->claim.trace);
	td_catalog_finish_job(&tx, &job->claim);
	td_catalog_add_wanted(&tx, job->claim.trace, summary);
	return td_stage_commit(stage, &tx);
}

struct td_error *td_index_job_run(struct td_store *store, const struct td_index_job *job)
{
	if (job->claim.tries >= TD_MAX_UNENDED_TRIES)
		return td_error_new(
			TD_INTERNAL,
			"indexing began %d times, and the server died before it ended; if it ran out of memory, lower --worker-memory",
			TD_MAX_UNENDED_TRIES);
	uint64_t began_ms = td_monotonic_ms();
	TD_CLEANUP(td_stage_deinit) struct td_stage stage = { 0 };
	TD_TRY(td_stage_open(store, &stage));
	TD_CLEANUP(td_index_summary_deinit) struct td_index_summary summary = { 0 };
	TD_TRY(build(&stage, job, &summary));
	TD_TRY(publish(&stage, job, &summary));
	if (job->trace.has_index)
		td_pool_forget(store->pools[TD_WORK_QUERY], &job->trace.index);
	uint64_t ms = td_monotonic_ms() - began_ms;
	td_count_index(ms, &summary);
	td_log(TD_LOG_INFO, "trace indexed", td_log_text("id", job->trace.id.text),
	       td_log_number("instructions", (int64_t)summary.instructions),
	       td_log_number("ms", (int64_t)ms));
	return NULL;
}

static struct td_error *put_back(struct td_tx *tx, const struct td_index_job *job)
{
	td_catalog_refund_try(tx, &job->claim);
	td_catalog_put_back_job(tx, &job->claim, 0);
	return td_tx_commit(tx);
}

struct td_error *td_index_job_fail(struct td_store *store, const struct td_index_job *job,
				   const struct td_error *failure)
{
	bool is_outage = failure->code == TD_NO_SPACE || failure->code == TD_UNAVAILABLE;
	// A crash or a limit may be bad luck. A refusal of the input would only be repeated.
	bool may_pass = failure->code == TD_INTERNAL || failure->code == TD_NO_MEMORY;
	struct td_job claim = job->claim;
	claim.tries += !is_outage;
	bool can_serve = td_has_usable_index(&job->trace);
	const char *state = can_serve ? job->trace.state : "indexing";

	TD_AUTO_TX struct td_tx tx = td_tx_begin(store->db, TD_TX_LAZY);
	if (!td_catalog_owns_job(&tx, &claim))
		return put_back(&tx, job);
	if (is_outage)
		td_catalog_refund_try(&tx, &claim);
	if (is_outage || (may_pass && claim.tries < MAX_TRIES))
		td_catalog_put_back_job(&tx, &claim,
					td_catalog_now_ms(&tx) +
						(is_outage ? OUTAGE_PAUSE_MS : RETRY_PAUSE_MS));
	else if (td_catalog_finish_job(&tx, &claim) && !can_serve)
		state = "failed";
	td_catalog_set_state(&tx, claim.trace, state, failure->message);
	TD_TRY(td_tx_commit(&tx));
	td_count_index_failure();
	td_log(TD_LOG_WARNING, "indexing failed", td_log_text("id", job->trace.id.text),
	       td_log_number("tries", claim.tries), td_log_text("state", state),
	       td_log_text("error", failure->message));
	return NULL;
}

struct td_error *td_index_job_put_back(struct td_store *store, const struct td_index_job *job)
{
	TD_AUTO_TX struct td_tx tx = td_tx_begin(store->db, TD_TX_LAZY);
	return put_back(&tx, job);
}

void td_index_job_deinit(struct td_index_job *job)
{
	td_warnings_deinit(&job->claim.upload_warnings);
	td_trace_record_deinit(&job->trace);
	td_vec_free(&job->fills.list);
}
