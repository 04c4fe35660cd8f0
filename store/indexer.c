#include "store/indexer.h"

#include <errno.h>
#include <pthread.h>
#include <time.h>

#include "base/clock.h"
#include "base/log.h"
#include "store/index_job.h"

// How long a runner rests when the catalog fails it, and at most when it has no work.
#define TROUBLE_PAUSE_MS 2000
#define IDLE_PAUSE_MS 60000

struct td_indexer {
	struct td_store *store;
	pthread_t runners[TD_INDEX_RUNNERS];
	size_t runner_count;
	pthread_mutex_t lock; // guards what follows
	pthread_cond_t changed;
	uint64_t changes;
	bool stopped;
};

static void announce(struct td_indexer *indexer, bool stop)
{
	pthread_mutex_lock(&indexer->lock);
	indexer->changes++;
	indexer->stopped |= stop;
	pthread_cond_broadcast(&indexer->changed);
	pthread_mutex_unlock(&indexer->lock);
}

void td_indexer_notify(struct td_indexer *indexer)
{
	announce(indexer, false);
}

uint64_t td_indexer_changes(struct td_indexer *indexer)
{
	pthread_mutex_lock(&indexer->lock);
	uint64_t changes = indexer->changes;
	pthread_mutex_unlock(&indexer->lock);
	return changes;
}

bool td_indexer_wait(struct td_indexer *indexer, uint64_t changes, uint64_t timeout_ms)
{
	struct timespec until = td_deadline_in(timeout_ms);

	pthread_mutex_lock(&indexer->lock);
	for (int late = 0; !late && !indexer->stopped && indexer->changes == changes;)
		late = pthread_cond_clockwait(&indexer->changed, &indexer->lock, CLOCK_MONOTONIC,
					      &until);
	bool running = !indexer->stopped;
	pthread_mutex_unlock(&indexer->lock);
	return running;
}

static bool rest(struct td_indexer *indexer, uint64_t pause_ms)
{
	return td_indexer_wait(indexer, td_indexer_changes(indexer), pause_ms);
}

// A job that is cut short by a stop has not failed: the next start resumes it.
static void run_job(struct td_indexer *indexer, struct td_index_job *job)
{
	TD_CLEANUP(td_error_freep) struct td_error *failure = td_index_job_run(indexer->store, job);
	// Until this succeeds the job stays claimed, and nobody would run it.
	for (uint64_t pause_ms = 0; failure && rest(indexer, pause_ms);
	     pause_ms = TROUBLE_PAUSE_MS) {
		struct td_error *err = td_index_job_fail(indexer->store, job, failure);
		if (!err)
			break;
		td_log_failure("cannot record a failed job", err);
	}
	td_indexer_notify(indexer);
}

// Runs a job if one is due. Gives the time until another may be.
static uint64_t take_turn(struct td_indexer *indexer)
{
	TD_CLEANUP(td_index_job_deinit) struct td_index_job job = { 0 };
	int64_t next_ms = 0;
	struct td_error *err = td_index_job_claim(indexer->store, &job, &next_ms);
	if (err) {
		td_log_failure("cannot claim a job", err);
		return TROUBLE_PAUSE_MS;
	}
	if (job.claim.trace)
		run_job(indexer, &job);
	int64_t pause_ms = next_ms - td_wall_clock_ms();
	return pause_ms < 0 ? 0 : (uint64_t)TD_MIN(pause_ms, IDLE_PAUSE_MS);
}

static void *run(void *context)
{
	struct td_indexer *indexer = context;
	for (uint64_t changes = 0, pause_ms = 0; td_indexer_wait(indexer, changes, pause_ms);) {
		changes = td_indexer_changes(indexer);
		pause_ms = take_turn(indexer);
	}
	return NULL;
}

struct td_error *td_indexer_start(struct td_store *store, struct td_indexer **ret)
{
	TD_CLEANUP(td_indexer_freep) struct td_indexer *indexer = NULL;
	TD_TRY_ALLOC(indexer, malloc(sizeof(*indexer)));
	*indexer = (struct td_indexer){
		.store = store,
		.lock = PTHREAD_MUTEX_INITIALIZER,
		.changed = PTHREAD_COND_INITIALIZER,
	};
	for (; indexer->runner_count < TD_INDEX_RUNNERS; indexer->runner_count++) {
		errno = pthread_create(&indexer->runners[indexer->runner_count], NULL, run,
				       indexer);
		if (errno)
			return td_error_os("cannot start a thread for indexing");
	}
	*ret = TD_TAKE(indexer);
	return NULL;
}

void td_indexer_stop(struct td_indexer *indexer)
{
	announce(indexer, true);
	td_pool_interrupt(indexer->store->pools[TD_WORK_INDEX]);
}

void td_indexer_free(struct td_indexer *indexer)
{
	td_indexer_stop(indexer);
	for (size_t i = 0; i < indexer->runner_count; i++)
		pthread_join(indexer->runners[i], NULL);
	free(indexer);
}
