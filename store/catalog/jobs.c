#include "store/catalog/jobs.h"

#include "store/catalog/traces.h"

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

static void make_due(struct td_tx *tx, int64_t trace, int64_t tries, int64_t at_ms)
{
	td_sql_run(tx, "UPDATE jobs SET tries = $2, available_at_ms = $3 WHERE trace = $1",
		   td_sql_int(trace), td_sql_int(tries), td_sql_int(at_ms));
}

int64_t td_catalog_count_needed_jobs(struct td_tx *tx)
{
	return td_sql_run(tx, "SELECT COUNT(*) FROM jobs WHERE priority = $1",
			  td_sql_int(TD_PRIORITY_NEEDED));
}

int64_t td_catalog_next_job_ms(struct td_tx *tx)
{
	return td_sql_run(tx, "SELECT COALESCE(MIN(available_at_ms), $1) FROM jobs",
			  td_sql_int(INT64_MAX));
}

bool td_catalog_claim_job(struct td_tx *tx, int64_t now_ms, struct td_job *ret)
{
	*ret = (struct td_job){ 0 };
	td_sql_each(row, tx,
		    "SELECT j.trace, generation, tries, code_version, upload_warnings "
		    "FROM jobs j JOIN traces t ON t.trace = j.trace WHERE available_at_ms <= $1 "
		    "ORDER BY priority, j.trace LIMIT 1",
		    td_sql_int(now_ms)) *ret = (struct td_job){
		.trace = td_row_i64(&row, 0),
		.generation = td_row_i64(&row, 1),
		.tries = td_row_i64(&row, 2),
		.code_version = td_row_i64(&row, 3),
		.upload_warnings_json = td_row_copy(&row, 4),
	};
	// A claim is a lease. With one daemon to a catalog it need never run out.
	if (ret->trace)
		make_due(tx, ret->trace, ret->tries + 1, INT64_MAX);
	return ret->trace != 0;
}

bool td_catalog_finish_job(struct td_tx *tx, const struct td_job *job)
{
	make_due(tx, job->trace, 0, 0);
	return td_sql_run(tx, "DELETE FROM jobs WHERE trace = $1 AND generation = $2 RETURNING 1",
			  td_sql_int(job->trace), td_sql_int(job->generation));
}

void td_catalog_put_back_job(struct td_tx *tx, const struct td_job *job, int64_t due_at_ms)
{
	make_due(tx, job->trace, job->tries, due_at_ms);
}

void td_catalog_resume_jobs(struct td_tx *tx)
{
	td_sql_run(tx, "UPDATE jobs SET available_at_ms = 0 WHERE available_at_ms <> 0");
}
