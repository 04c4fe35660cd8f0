#include "store/core/leases.h"

#include <errno.h>
#include <pthread.h>

#include "base/clock.h"
#include "base/log.h"

#define RENEWALS_PER_LEASE 10
#define MAX_PAUSE_MS UINT64_C(1000)

struct holders {
	TD_VEC(struct td_holder) list;
};

struct td_leases {
	struct td_store *store;
	struct td_error *(*check_jobs)(struct td_store *store);
	pthread_t thread;
	bool has_thread;
	pthread_mutex_t lock; // guards what follows
	pthread_cond_t stopping;
	bool is_stopped;
	struct holders holders;
};

struct td_error *td_leases_open(struct td_store *store, struct td_leases **ret)
{
	TD_TRY_ALLOC(*ret, malloc(sizeof(**ret)));
	**ret = (struct td_leases){ store, .lock = PTHREAD_MUTEX_INITIALIZER,
				    .stopping = PTHREAD_COND_INITIALIZER };
	return NULL;
}

void td_leases_take(struct td_leases *leases, struct td_tx *tx, const struct td_holder *holder)
{
	pthread_mutex_lock(&leases->lock);
	td_tx_fail(tx, td_vec_push(&leases->holders.list, *holder));
	pthread_mutex_unlock(&leases->lock);
	td_catalog_begin_lease(tx, holder->text, leases->store->options.lease_ms);
}

void td_leases_drop(struct td_leases *leases, const struct td_holder *holder)
{
	struct holders *holders = &leases->holders;
	pthread_mutex_lock(&leases->lock);
	for (size_t i = holders->list.count; i--;)
		if (!strcmp(holders->list.items[i].text, holder->text))
			holders->list.items[i] = holders->list.items[--holders->list.count];
	pthread_mutex_unlock(&leases->lock);
}

static struct td_error *renew(struct td_leases *leases, bool *ret_some_lapsed)
{
	TD_AUTO_TX struct td_tx tx = td_tx_begin(leases->store->db, TD_TX_ROWS);
	TD_AUTO_VEC struct holders holders = { 0 };
	pthread_mutex_lock(&leases->lock);
	td_vec_each (holder, &leases->holders.list)
		td_tx_fail(&tx, td_vec_push(&holders.list, *holder));
	pthread_mutex_unlock(&leases->lock);

	int64_t now_ms = td_catalog_now_ms(&tx);
	td_vec_each (holder, &holders.list)
		td_catalog_renew_lease(&tx, holder->text,
				       now_ms + (int64_t)leases->store->options.lease_ms);
	*ret_some_lapsed = td_catalog_has_lapsed_leases(&tx, now_ms);
	return td_tx_commit(&tx);
}

// Durable, because blobs are removed on its word.
static struct td_error *end_lapsed(struct td_store *store)
{
	TD_AUTO_TX struct td_tx tx = td_tx_begin(store->db, TD_TX_WRITE);
	size_t count = td_catalog_end_lapsed_leases(&tx, td_catalog_now_ms(&tx));
	TD_TRY(td_tx_commit(&tx));
	if (count)
		td_log(TD_LOG_WARNING, "leases ran out", td_log_number("count", (int64_t)count));
	td_wakeup_notify(&store->wakeup);
	return NULL;
}

// False once it is stopped.
static bool rest(struct td_leases *leases, uint64_t pause_ms)
{
	struct timespec until = td_deadline_in(pause_ms);
	pthread_mutex_lock(&leases->lock);
	for (int late = 0; !late && !leases->is_stopped;)
		late = pthread_cond_clockwait(&leases->stopping, &leases->lock, CLOCK_MONOTONIC,
					      &until);
	bool is_running = !leases->is_stopped;
	pthread_mutex_unlock(&leases->lock);
	return is_running;
}

static void *run(void *context)
{
	struct td_leases *leases = context;
	struct td_store *store = leases->store;
	uint64_t pause_ms = TD_MIN(store->options.lease_ms / RENEWALS_PER_LEASE, MAX_PAUSE_MS);
	// After an outage every lease has run out, so the living get a few turns to renew theirs.
	for (unsigned turns_of_grace = 0; rest(leases, pause_ms);) {
		bool some_lapsed = false;
		struct td_error *err = renew(leases, &some_lapsed);
		if (err) {
			td_log_failure("cannot renew leases", err);
			turns_of_grace = RENEWALS_PER_LEASE / 3;
			continue;
		}
		if (turns_of_grace)
			turns_of_grace--;
		else if (some_lapsed)
			td_log_failure("cannot end leases", end_lapsed(store));
		td_log_failure("cannot check the jobs", leases->check_jobs(store));
	}
	return NULL;
}

struct td_error *td_leases_start(struct td_leases *leases,
				 struct td_error *(*check_jobs)(struct td_store *store))
{
	if (!td_db_is_shared(leases->store->db))
		return NULL;
	leases->check_jobs = check_jobs;
	errno = pthread_create(&leases->thread, NULL, run, leases);
	leases->has_thread = !errno;
	return errno ? td_error_os("cannot start a thread for leases") : NULL;
}

void td_leases_stop(struct td_leases *leases)
{
	pthread_mutex_lock(&leases->lock);
	leases->is_stopped = true;
	pthread_cond_signal(&leases->stopping);
	pthread_mutex_unlock(&leases->lock);
	if (leases->has_thread)
		pthread_join(leases->thread, NULL);
	leases->has_thread = false;
}

void td_leases_free(struct td_leases *leases)
{
	td_leases_stop(leases);
	td_vec_free(&leases->holders.list);
	free(leases);
}
