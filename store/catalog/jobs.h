// The queue of traces to index. It is in the catalog, so it outlives the daemon.
#pragma once

#include "store/catalog/leases.h"
#include "store/model/record.h"

// The daemon's own death is seldom the trace's doing, so it is borne for hours.
#define TD_MAX_UNENDED_TRIES 20

// Stored, and served in this order.
enum td_priority {
	TD_PRIORITY_NEEDED = 0,	 // the trace cannot be read, or a reader has an outdated index
	TD_PRIORITY_REFRESH = 1, // an older index serves meanwhile
};

// A trace has one job at most. If that is running, it will run once more.
void td_catalog_queue_job(struct td_tx *tx, int64_t trace, enum td_priority priority);

// Gives the trace's job, if it has one, TD_PRIORITY_NEEDED.
void td_catalog_hasten_job(struct td_tx *tx, int64_t trace);

// Queues the traces that were indexed from a blob which has been repaired, and gives their number.
size_t td_catalog_queue_users(struct td_tx *tx, const struct td_digest *digest);

struct td_job {
	struct td_holder holder;
	int64_t trace;
	int64_t generation;
	int64_t tries; // before this one, that failed or never ended
	int64_t code_version;
	struct td_warnings upload_warnings; // the receiver frees it
};

// Those of TD_PRIORITY_NEEDED, waiting or running.
int64_t td_catalog_count_needed_jobs(struct td_tx *tx);

// When the next job may be claimed, or INT64_MAX if none is waiting.
int64_t td_catalog_next_job_ms(struct td_tx *tx);
// Fills in `job`, but for its `holder`, whose lease must begin in the same transaction. False if no
// job is due. The try is counted now, in case the daemon does not live to see its end.
bool td_catalog_claim_job(struct td_tx *tx, int64_t now_ms, struct td_job *job);
// False if its lease was ended, or its trace deleted.
bool td_catalog_owns_job(struct td_tx *tx, const struct td_job *job);

// Each ends the lease. This one is for the owner: true if the job is gone, and false if it was
// asked for again since its claim.
bool td_catalog_finish_job(struct td_tx *tx, const struct td_job *job);
void td_catalog_put_back_job(struct td_tx *tx, const struct td_job *job, int64_t due_at_ms);

// Takes back the try that the claim counted, even if the job is another's by now.
void td_catalog_refund_try(struct td_tx *tx, const struct td_job *job);

// Makes every job unclaimed, and due unless many daemons have died over it. None may be running.
void td_catalog_resume_jobs(struct td_tx *tx);
