#include "store/jobs/indexer.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <unistd.h>

#include "base/cores.h"
#include "base/log.h"
#include "store/core/files.h"
#include "store/core/leases.h"
#include "store/jobs/index_job.h"

// How long a runner rests when the catalog fails it, and at most when it has no work.
#define TROUBLE_PAUSE_MS 2000
#define IDLE_PAUSE_MS 60000U
// Nothing announces the jobs that other daemons add.
#define SHARED_IDLE_PAUSE_MS 250U

#define MAX_RUNNERS 16U

struct runner {
	struct td_indexer *indexer;
	pthread_t thread;
	// Under `claim_lock`.
	const struct td_index_job *job; // or NULL
	int cancel_fd;			// the other end of the job's
};

struct td_indexer {
	struct td_store *store;
	struct runner runners[MAX_RUNNERS];
	size_t runner_count;
	pthread_mutex_t claim_lock; // held over a claim, so that no cancellation misses its job
};

// A large trace uses every core, but a small one only one, and it should pass a large one.
unsigned td_indexer_runner_count(void)
{
	unsigned count = TD_MAX(2U, td_core_count() / 4);
	return TD_MIN(count, MAX_RUNNERS);
}

void td_indexer_cancel(struct td_indexer *indexer, const char *id)
{
	pthread_mutex_lock(&indexer->claim_lock);
	for (struct runner *runner = indexer->runners; runner < indexer->runners + MAX_RUNNERS;
	     runner++)
		if (runner->job && !strcmp(runner->job->trace.id.text, id))
			td_closep(&runner->cancel_fd);
	pthread_mutex_unlock(&indexer->claim_lock);
}

struct td_error *td_indexer_cancel_lost(struct td_indexer *indexer)
{
	pthread_mutex_lock(&indexer->claim_lock);
	struct td_tx tx = td_tx_begin(indexer->store->db, TD_TX_READ);
	for (struct runner *runner = indexer->runners; runner < indexer->runners + MAX_RUNNERS;
	     runner++)
		if (runner->job && runner->job->claim.trace &&
		    !td_catalog_owns_job(&tx, &runner->job->claim) && !tx.error)
			td_closep(&runner->cancel_fd);
	pthread_mutex_unlock(&indexer->claim_lock);
	return td_tx_commit(&tx);
}

static struct td_error *claim(struct runner *runner, struct td_index_job *job,
			      uint64_t *ret_pause_ms)
{
	int ends[2];
	if (pipe2(ends, O_CLOEXEC) < 0)
		return td_error_os("cannot make a pipe");
	pthread_mutex_lock(&runner->indexer->claim_lock);
	job->cancel_fd = ends[0];
	runner->cancel_fd = ends[1];
	runner->job = job;
	struct td_error *err = td_index_job_claim(runner->indexer->store, job, ret_pause_ms);
	pthread_mutex_unlock(&runner->indexer->claim_lock);
	return err;
}

// Undoes what claim() did to the runner.
static void release(struct runner *runner, struct td_index_job *job)
{
	pthread_mutex_lock(&runner->indexer->claim_lock);
	runner->job = NULL;
	td_closep(&runner->cancel_fd);
	pthread_mutex_unlock(&runner->indexer->claim_lock);
	td_closep(&job->cancel_fd);
}

static void record_failure(struct td_indexer *indexer, const struct td_index_job *job,
			   const struct td_error *failure)
{
	// Until this succeeds the job stays claimed, and nobody would run it.
	for (uint64_t pause_ms = 0; td_wakeup_rest(&indexer->store->wakeup, pause_ms);
	     pause_ms = TROUBLE_PAUSE_MS) {
		struct td_error *err = td_index_job_fail(indexer->store, job, failure);
		if (!err)
			return;
		td_log_failure("cannot record a failed job", err);
	}
	// A job that is cut short by a stop has not failed: the next start resumes it.
	td_log_failure("cannot put a job back", td_index_job_put_back(indexer->store, job));
}

static void run_job(struct runner *runner, struct td_index_job *job)
{
	struct td_indexer *indexer = runner->indexer;
	TD_CLEANUP(td_error_freep) struct td_error *failure = td_index_job_run(indexer->store, job);
	release(runner, job);
	if (failure)
		record_failure(indexer, job, failure);
	td_wakeup_notify(&indexer->store->wakeup);
}

// Runs a job if one is due. Gives the time until another may be.
static uint64_t take_turn(struct runner *runner)
{
	TD_CLEANUP(td_index_job_deinit) struct td_index_job job = { .cancel_fd = -1 };
	uint64_t pause_ms = 0;
	struct td_error *err = claim(runner, &job, &pause_ms);
	if (!err && job.claim.trace)
		run_job(runner, &job);
	else
		release(runner, &job);
	struct td_store *store = runner->indexer->store;
	td_leases_drop(store->leases, &job.claim.holder);
	if (err) {
		td_log_failure("cannot claim a job", err);
		return TROUBLE_PAUSE_MS;
	}
	if (job.claim.trace) {
		struct td_caller caller = td_store_caller(store, TD_WORK_INDEX, -1);
		td_atlases_make_due(store->atlases, &caller);
	}
	uint64_t most_ms = td_db_is_shared(store->db) ? SHARED_IDLE_PAUSE_MS : IDLE_PAUSE_MS;
	return TD_MIN(pause_ms, most_ms);
}

static void *run(void *context)
{
	struct runner *runner = context;
	struct td_wakeup *wakeup = &runner->indexer->store->wakeup;
	for (uint64_t changes = 0, pause_ms = 0; td_wakeup_wait(wakeup, changes, pause_ms);) {
		changes = td_wakeup_changes(wakeup);
		pause_ms = take_turn(runner);
	}
	return NULL;
}

struct td_error *td_indexer_start(struct td_store *store, struct td_indexer **ret)
{
	TD_CLEANUP(td_indexer_freep) struct td_indexer *indexer = NULL;
	TD_TRY_ALLOC(indexer, malloc(sizeof(*indexer)));
	*indexer = (struct td_indexer){
		.store = store,
		.claim_lock = PTHREAD_MUTEX_INITIALIZER,
	};
	unsigned count = store->options.role == TD_ROLE_API ? 0 : td_indexer_runner_count();
	for (; indexer->runner_count < count; indexer->runner_count++) {
		struct runner *runner = &indexer->runners[indexer->runner_count];
		*runner = (struct runner){ indexer, .cancel_fd = -1 };
		errno = pthread_create(&runner->thread, NULL, run, runner);
		if (errno)
			return td_error_os("cannot start a thread for indexing");
	}
	*ret = TD_TAKE(indexer);
	return NULL;
}

void td_indexer_stop(struct td_indexer *indexer)
{
	td_wakeup_stop(&indexer->store->wakeup);
	td_pool_interrupt(indexer->store->pools[TD_WORK_INDEX]);
}

void td_indexer_free(struct td_indexer *indexer)
{
	td_indexer_stop(indexer);
	for (size_t i = 0; i < indexer->runner_count; i++)
		pthread_join(indexer->runners[i].thread, NULL);
	free(indexer);
}
