// One try at indexing a trace, from its claim to its outcome in the catalog.
#pragma once

#include "store/catalog/jobs.h"
#include "store/catalog/modules.h"
#include "store/core/state.h"

// All as it was at the claim. All zeroes is an empty one.
struct td_index_job {
	struct td_job claim;
	struct td_trace_record trace;
	struct td_module_fills fills;
	int cancel_fd; // borrowed: a pipe, whose closing stops the worker
};

// If no job is due, `claim.trace` stays 0, and *ret_pause_ms is set to the time until one is.
// The caller drops the lease of `claim.holder` in any case.
TD_MUST_USE struct td_error *td_index_job_claim(struct td_store *store, struct td_index_job *job,
						uint64_t *ret_pause_ms);

// Builds the index, stores it and ends the job. After a failure the job is still claimed.
TD_MUST_USE struct td_error *td_index_job_run(struct td_store *store,
					      const struct td_index_job *job);

// Puts the job back for another try, or gives up on it. One that was lost is left to its new owner.
TD_MUST_USE struct td_error *td_index_job_fail(struct td_store *store,
					       const struct td_index_job *job,
					       const struct td_error *failure);

// Undoes the claim, so that it costs no try.
TD_MUST_USE struct td_error *td_index_job_put_back(struct td_store *store,
						   const struct td_index_job *job);

void td_index_job_deinit(struct td_index_job *job);
