#include "store/worker/client/pool.h"

#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/queue.h>
#include <time.h>

#include "base/clock.h"
#include "store/worker/client/lease.h"
#include "store/worker/client/process.h"

#define PERMITS 8
// A call that has lasted this long is not worth waiting for.
#define BRIEF_MS 250

struct waiter {
	TAILQ_ENTRY(waiter) link;
	pthread_cond_t woken;
};

struct lane {
	TAILQ_HEAD(, waiter) waiters; // in order of arrival, so that none starves
	unsigned calls;		      // in progress, including those whose worker is still starting
};

// A worker leaves `workers` before it is reaped, so a pid in there is always safe to signal.
// Starting and reaping take milliseconds, and happen outside the lock.
struct td_pool {
	struct td_pool_options options;
	atomic_bool interrupted;
	pthread_mutex_t lock;
	struct lane lanes[TD_LANE_COUNT];
	unsigned permits_taken;
	uint64_t uses; // the clock of `last_use`
	TD_VEC(struct td_worker *) workers;
};

struct td_error *td_pool_open(const struct td_pool_options *options, struct td_pool **ret)
{
	struct td_pool *pool;
	TD_TRY_ALLOC(pool, calloc(1, sizeof(*pool)));
	pool->options = *options;
	pthread_mutex_init(&pool->lock, NULL);
	for (size_t i = 0; i < TD_LANE_COUNT; i++)
		TAILQ_INIT(&pool->lanes[i].waiters);
	*ret = pool;
	return NULL;
}

const struct td_pool_options *td_pool_get_options(const struct td_pool *pool)
{
	return &pool->options;
}

struct td_error *td_pool_check(const struct td_pool *pool)
{
	return pool->interrupted ? td_error_new(TD_UNAVAILABLE, "the server is shutting down") :
				   NULL;
}

static void stop_worker(struct td_worker *worker)
{
	td_process_stop(worker->pid);
	td_closep(&worker->channel.fd);
	free(worker);
}

static void unlist(struct td_pool *pool, const struct td_worker *worker)
{
	td_vec_each (listed, &pool->workers) {
		if (*listed == worker) {
			*listed = pool->workers.items[--pool->workers.count];
			return;
		}
	}
}

// Drops the lock for a while.
static void discard(struct td_pool *pool, struct td_worker *worker)
{
	unlist(pool, worker);
	pthread_mutex_unlock(&pool->lock);
	stop_worker(worker);
	pthread_mutex_lock(&pool->lock);
}

// Drops the lock for a while.
static struct td_error *start_worker(struct td_pool *pool, struct td_worker **ret)
{
	TD_AUTO_FREE struct td_worker *worker = NULL;
	TD_TRY_ALLOC(worker, calloc(1, sizeof(*worker)));
	pthread_mutex_unlock(&pool->lock);
	struct td_error *err =
		td_process_start(pool->options.memory_bytes, &worker->pid, &worker->channel.fd);
	pthread_mutex_lock(&pool->lock);
	TD_TRY(err);

	err = td_pool_check(pool);
	if (!err)
		err = td_vec_push(&pool->workers, worker);
	if (err)
		discard(pool, TD_TAKE(worker));
	else
		*ret = TD_TAKE(worker);
	return err;
}

// Looks among the first `room` slots.
static struct td_trace_slot *find_slot(struct td_worker *worker, size_t room,
				       const struct td_digest *index)
{
	for (size_t i = 0; i < room; i++)
		if (!strcmp(worker->slots[i].index.hex, index->hex))
			return &worker->slots[i];
	return NULL;
}

// The slot that has the trace, or else the least recently used. A trace that a query names twice is
// opened twice, so that the worker can read both at once: slots used after `began` are taken.
static void assign_slot(struct td_pool *pool, struct td_worker *worker, size_t room, uint64_t began,
			struct td_trace_ref *ref)
{
	struct td_trace_slot *slot = worker->slots;
	for (struct td_trace_slot *each = worker->slots; each < worker->slots + room; each++) {
		if (each->last_use <= began && !strcmp(each->index.hex, ref->index.hex)) {
			slot = each;
			break;
		}
		if (each->last_use < slot->last_use)
			slot = each;
	}
	*slot = (struct td_trace_slot){ ref->index, ++pool->uses };
	ref->slot = (unsigned)(slot - worker->slots);
}

static void assign_slots(struct td_pool *pool, struct td_worker *worker,
			 struct td_query_request *query)
{
	size_t room = TD_MAX((size_t)TD_TRACE_SLOTS, 1 + query->against_count);
	uint64_t began = pool->uses;
	assign_slot(pool, worker, room, began, &query->trace);
	for (size_t i = 0; i < query->against_count; i++)
		assign_slot(pool, worker, room, began, &query->against[i]);
}

static struct td_worker *best_idle(struct td_pool *pool, const struct td_query_request *query)
{
	struct td_worker *best = NULL;
	uint64_t best_score = 0;
	td_vec_each (listed, &pool->workers) {
		struct td_worker *worker = *listed;
		if (worker->busy || worker->retired)
			continue;
		bool warm = query && find_slot(worker, TD_TRACE_SLOTS, &query->trace.index);
		uint64_t score = worker->last_use + (warm ? pool->uses : 0);
		if (score > best_score) {
			best = worker;
			best_score = score;
		}
	}
	return best;
}

// Between calls a worker says nothing, unless it has died or is out of step.
static bool is_quiet(const struct td_worker *worker)
{
	return poll(&(struct pollfd){ worker->channel.fd, POLLIN }, 1, 0) == 0;
}

static struct td_error *find_worker(struct td_pool *pool, enum td_lane lane,
				    struct td_query_request *query, struct td_worker **ret)
{
	struct td_worker *worker;
	while ((worker = best_idle(pool, query)) && !is_quiet(worker))
		discard(pool, worker);
	if (!worker)
		TD_TRY(start_worker(pool, &worker));
	worker->busy = true;
	worker->lane = lane;
	worker->lent_ms = td_monotonic_ms();
	if (query)
		assign_slots(pool, worker, query);
	*ret = worker;
	return NULL;
}

static void wake_first(struct lane *lane)
{
	if (!TAILQ_EMPTY(&lane->waiters))
		pthread_cond_signal(&TAILQ_FIRST(&lane->waiters)->woken);
}

// A worker beyond those that are kept would start, open the trace, answer once and end again. That
// takes far longer than waiting for a brief call to end, and slows all others.
static bool has_brief_calls_ahead(const struct td_pool *pool, const struct lane *lane)
{
	if (!pool->options.max_idle || lane != &pool->lanes[TD_LANE_CALLS])
		return false;
	unsigned brief = lane->calls;
	uint64_t now_ms = td_monotonic_ms();
	td_vec_each (listed, &pool->workers)
		brief -= (*listed)->busy && (*listed)->lane == TD_LANE_CALLS &&
			 now_ms - (*listed)->lent_ms >= BRIEF_MS;
	return brief >= pool->options.max_idle;
}

static bool must_wait(const struct td_pool *pool, const struct lane *lane,
		      const struct waiter *waiter)
{
	return !pool->interrupted &&
	       (TAILQ_FIRST(&lane->waiters) != waiter || lane->calls >= pool->options.max_workers);
}

static struct td_error *wait_for_turn(struct td_pool *pool, struct lane *lane, bool is_query)
{
	uint64_t end_ms = td_monotonic_ms() + TD_MIN(pool->options.wait_ms, INT64_MAX);
	struct waiter waiter = { .woken = PTHREAD_COND_INITIALIZER };
	TAILQ_INSERT_TAIL(&lane->waiters, &waiter, link);
	for (uint64_t now_ms; !pool->interrupted && (now_ms = td_monotonic_ms()) < end_ms;) {
		uint64_t wait_ms = end_ms - now_ms;
		if (!must_wait(pool, lane, &waiter)) {
			if (!is_query || !has_brief_calls_ahead(pool, lane))
				break;
			wait_ms = TD_MIN(wait_ms, BRIEF_MS / 10);
		}
		struct timespec until = td_deadline_in(wait_ms);
		pthread_cond_clockwait(&waiter.woken, &pool->lock, CLOCK_MONOTONIC, &until);
	}
	bool refused = must_wait(pool, lane, &waiter);
	TAILQ_REMOVE(&lane->waiters, &waiter, link);
	pthread_cond_destroy(&waiter.woken);
	wake_first(lane);
	if (refused)
		return td_error_new(
			TD_UNAVAILABLE,
			"too many %s are in progress (the limit is %u, set by --max-workers), "
			"and none ended within --queue-timeout; try again later",
			lane == &pool->lanes[TD_LANE_STREAMS] ? "long replies" :
								pool->options.purpose,
			pool->options.max_workers);
	return td_pool_check(pool);
}

static void end_call(struct lane *lane)
{
	lane->calls--;
	wake_first(lane);
}

struct td_error *td_pool_lend(struct td_pool *pool, enum td_lane lane,
			      struct td_query_request *query, struct td_worker **ret)
{
	pthread_mutex_lock(&pool->lock);
	struct td_error *err = wait_for_turn(pool, &pool->lanes[lane], query != NULL);
	if (!err) {
		pool->lanes[lane].calls++;
		err = find_worker(pool, lane, query, ret);
		if (err)
			end_call(&pool->lanes[lane]);
	}
	pthread_mutex_unlock(&pool->lock);
	return err;
}

bool td_pool_move_to_streams(struct td_pool *pool, struct td_worker *worker)
{
	struct lane *streams = &pool->lanes[TD_LANE_STREAMS];
	pthread_mutex_lock(&pool->lock);
	bool has_room =
		TAILQ_EMPTY(&streams->waiters) && streams->calls < pool->options.max_workers;
	if (has_room) {
		end_call(&pool->lanes[worker->lane]);
		worker->lane = TD_LANE_STREAMS;
		streams->calls++;
	}
	pthread_mutex_unlock(&pool->lock);
	return has_room;
}

bool td_pool_take_permit(struct td_pool *pool)
{
	pthread_mutex_lock(&pool->lock);
	bool is_free = pool->permits_taken < PERMITS;
	pool->permits_taken += is_free;
	pthread_mutex_unlock(&pool->lock);
	return is_free;
}

void td_pool_return_permit(struct td_pool *pool)
{
	pthread_mutex_lock(&pool->lock);
	pool->permits_taken--;
	pthread_mutex_unlock(&pool->lock);
}

void td_pool_take_back(struct td_pool *pool, struct td_worker *worker, bool reusable)
{
	pthread_mutex_lock(&pool->lock);
	struct lane *lane = &pool->lanes[worker->lane];
	size_t idle = 0;
	td_vec_each (listed, &pool->workers)
		idle += !(*listed)->busy;
	bool wanted = idle < pool->options.max_idle;
	if (reusable && wanted && !worker->retired) {
		worker->busy = false;
		worker->last_use = ++pool->uses;
	} else {
		discard(pool, worker);
	}
	end_call(lane);
	pthread_mutex_unlock(&pool->lock);
}

static struct td_worker *find_idle_retired(struct td_pool *pool)
{
	td_vec_each (listed, &pool->workers)
		if ((*listed)->retired && !(*listed)->busy)
			return *listed;
	return NULL;
}

void td_pool_forget(struct td_pool *pool, const struct td_digest *index)
{
	if (!index->hex[0])
		return;
	pthread_mutex_lock(&pool->lock);
	td_vec_each (listed, &pool->workers)
		if (find_slot(*listed, TD_MAX_TRACE_SLOTS, index))
			(*listed)->retired = true;
	for (struct td_worker *worker; (worker = find_idle_retired(pool));)
		discard(pool, worker);
	pthread_mutex_unlock(&pool->lock);
}

void td_pool_interrupt(struct td_pool *pool)
{
	pthread_mutex_lock(&pool->lock);
	pool->interrupted = true;
	td_vec_each (listed, &pool->workers)
		kill((*listed)->pid, SIGKILL);
	for (size_t i = 0; i < TD_LANE_COUNT; i++)
		wake_first(&pool->lanes[i]);
	pthread_mutex_unlock(&pool->lock);
}

void td_pool_close(struct td_pool *pool)
{
	if (!pool)
		return;
	td_vec_each (listed, &pool->workers)
		stop_worker(*listed);
	td_vec_free(&pool->workers);
	pthread_mutex_destroy(&pool->lock);
	free(pool);
}
