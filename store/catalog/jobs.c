#include "store/catalog/jobs.h"

#include "store/catalog/columns.h"
#include "store/catalog/traces.h"

// After so many tries that never ended, the job may be what kills the daemon. Each further one is
// followed by twice the pause, so that the daemon serves meanwhile, and a spell of crashes that has
// another cause uses up few tries.
#define PROMPT_TRIES 5
#define FIRST_PAUSE_MS INT64_C(1000)

void td_catalog_queue_job(struct td_tx *tx, int64_t trace, enum td_priority priority)
{
	if (td_sql_run(tx, "SELECT 1 FROM traces WHERE trace = $1 AND state = 'failed'",
		       td_sql_int(trace))) {
		td_catalog_set_state(tx, trace, "indexing", NULL);
		priority = TD_PRIORITY_NEEDED;
	}
	td_sql_run(
		tx,
		"INSERT INTO jobs (trace, priority) VALUES ($1, $2) ON CONFLICT (trace) DO UPDATE"
		" SET generation = jobs.generation + 1,"
		" priority = CASE WHEN jobs.priority < $2 THEN jobs.priority ELSE $2 END",
		td_sql_int(trace), td_sql_int(priority));
}

void td_catalog_hasten_job(struct td_tx *tx, int64_t trace)
{
	td_sql_run(tx, "UPDATE jobs SET priority = $2 WHERE trace = $1 AND priority <> $2",
		   td_sql_int(trace), td_sql_int(TD_PRIORITY_NEEDED));
}

size_t td_catalog_queue_users(struct td_tx *tx, const struct td_digest *digest)
{
	TD_AUTO_VEC TD_VEC(int64_t) traces = { 0 };
	// Other bytes may give other instructions, as new code does.
	td_sql_each(row, tx,
		    "UPDATE traces SET code_version = code_version + 1 "
		    "WHERE trace IN (SELECT trace FROM trace_blobs WHERE digest = $1) "
		    "AND COALESCE(index_file, '') <> $1 RETURNING trace",
		    td_sql_text(digest->hex))
		td_tx_fail(tx, td_vec_push(&traces, td_row_i64(&row, 0)));
	td_vec_each (trace, &traces)
		td_catalog_queue_job(tx, *trace, TD_PRIORITY_REFRESH);
	return traces.count;
}

int64_t td_catalog_count_needed_jobs(struct td_tx *tx)
{
	return td_sql_run(tx, "SELECT COUNT(*) FROM jobs WHERE priority = $1",
			  td_sql_int(TD_PRIORITY_NEEDED));
}

int64_t td_catalog_next_job_ms(struct td_tx *tx)
{
	return td_sql_run(
		tx, "SELECT COALESCE(MIN(available_at_ms), $1) FROM jobs WHERE holder IS NULL",
		td_sql_int(INT64_MAX));
}

#define NEXT_JOB                                                                 \
	"SELECT trace FROM jobs WHERE holder IS NULL AND available_at_ms <= $1 " \
	"ORDER BY priority, trace LIMIT 1"

// Whoever changes a trace's modules also updates its job. So while the job's row is locked, later
// statements see the trace as one snapshot would.
bool td_catalog_claim_job(struct td_tx *tx, int64_t now_ms, struct td_job *job)
{
	job->trace = td_sql_run(
		tx, td_db_is_shared(tx->db) ? NEXT_JOB " FOR UPDATE SKIP LOCKED" : NEXT_JOB,
		td_sql_int(now_ms));
	if (!job->trace)
		return false;
	td_sql_each(row, tx,
		    "SELECT generation, tries, code_version, upload_warnings "
		    "FROM jobs j JOIN traces t ON t.trace = j.trace WHERE j.trace = $1",
		    td_sql_int(job->trace))
	{
		job->generation = td_row_i64(&row, 0);
		job->tries = td_row_i64(&row, 1);
		job->code_version = td_row_i64(&row, 2);
		td_column_read_warnings(&row, 3, &job->upload_warnings);
	}
	int64_t late_tries = TD_MIN(job->tries, (int64_t)TD_MAX_UNENDED_TRIES) - PROMPT_TRIES;
	td_sql_run(tx,
		   "UPDATE jobs SET holder = $2, tries = tries + 1, available_at_ms = $3"
		   " WHERE trace = $1",
		   td_sql_int(job->trace), td_sql_text(job->holder.text),
		   td_sql_int(late_tries < 0 ? 0 : now_ms + (FIRST_PAUSE_MS << late_tries)));
	return true;
}

bool td_catalog_owns_job(struct td_tx *tx, const struct td_job *job)
{
	return td_sql_run(tx, "SELECT 1 FROM jobs WHERE trace = $1 AND holder = $2",
			  td_sql_int(job->trace), td_sql_text(job->holder.text));
}

bool td_catalog_finish_job(struct td_tx *tx, const struct td_job *job)
{
	td_sql_run(tx, "UPDATE jobs SET tries = 0 WHERE trace = $1", td_sql_int(job->trace));
	td_catalog_put_back_job(tx, job, 0);
	return td_sql_run(tx, "DELETE FROM jobs WHERE trace = $1 AND generation = $2 RETURNING 1",
			  td_sql_int(job->trace), td_sql_int(job->generation));
}

void td_catalog_put_back_job(struct td_tx *tx, const struct td_job *job, int64_t due_at_ms)
{
	td_sql_run(tx, "UPDATE jobs SET available_at_ms = $3 WHERE trace = $1 AND holder = $2",
		   td_sql_int(job->trace), td_sql_text(job->holder.text), td_sql_int(due_at_ms));
	td_catalog_end_lease(tx, job->holder.text);
}

void td_catalog_refund_try(struct td_tx *tx, const struct td_job *job)
{
	td_sql_run(tx, "UPDATE jobs SET tries = tries - 1 WHERE trace = $1 AND tries > 0",
		   td_sql_int(job->trace));
}

void td_catalog_resume_jobs(struct td_tx *tx)
{
	td_sql_run(tx,
		   "UPDATE jobs SET holder = NULL,"
		   " available_at_ms = CASE WHEN tries > $1 THEN available_at_ms ELSE 0 END"
		   " WHERE holder IS NOT NULL OR available_at_ms <> 0",
		   td_sql_int(PROMPT_TRIES));
}
