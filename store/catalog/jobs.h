// The queue of traces to index. It is in the catalog, so it outlives the daemon.
#pragma once

#include "store/catalog/sql.h"
#include "store/record.h"

// Stored, and served in this order.
enum td_priority {
	TD_PRIORITY_NEEDED = 0,	 // the trace cannot be read until the job is done
	TD_PRIORITY_REFRESH = 1, // an older index serves meanwhile
};

// A trace has one job at most. If that is running, it will run once more.
void td_catalog_queue_job(struct td_tx *tx, int64_t trace, enum td_priority priority);

struct td_job {
	int64_t trace;
	int64_t generation;
	int64_t tries; // before this one, that failed or never ended
	int64_t code_version;
	char *upload_warnings_json; // the receiver frees it
};

// Those of TD_PRIORITY_NEEDED, waiting or running.
int64_t td_catalog_count_needed_jobs(struct td_tx *tx);

// When the next job may be claimed, or INT64_MAX if none is waiting.
int64_t td_catalog_next_job_ms(struct td_tx *tx);
// False if no job is due. Nobody else gets the job until it is finished or put back.
// The try is counted now, in case the daemon does not live to see its end.
bool td_catalog_claim_job(struct td_tx *tx, int64_t now_ms, struct td_job *ret);
// True if the job is gone, and false if it was asked for again since its claim.
bool td_catalog_finish_job(struct td_tx *tx, const struct td_job *job);
// Also records its `tries`.
void td_catalog_put_back_job(struct td_tx *tx, const struct td_job *job, int64_t due_at_ms);

// Puts back the jobs that an earlier run of the daemon had claimed.
void td_catalog_resume_jobs(struct td_tx *tx);
