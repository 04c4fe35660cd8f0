#include "collector/translator/drain.h"

#include <errno.h>

#include "base/clock.h"
#include "base/cores.h"
#include "collector/thread.h"
#include "collector/translator/futex.h"

// Between searches for threads that died without a word: as a rule, and once slots may be short.
#define SWEEP_PERIOD_MS 50U
#define CROWDED_SWEEP_PERIOD_MS 5U

_Static_assert(sizeof(pthread_mutex_t) <=
		       sizeof(((struct td_translator_shared *)0)->recorder_mutex),
	       "the mutex must fit");

static void *run(void *context);

// Returns an errno value.
static int add_thread(struct td_drain *drain, void *(*function)(void *context))
{
	TD_LOCK(&drain->lock);
	if (drain->is_ending || drain->count == drain->max_count)
		return 0;
	struct td_drainer *drainer = &drain->threads[drain->count];
	*drainer = (struct td_drainer){ drain, calloc(1, sizeof(*drainer->memo)) };
	if (!drainer->memo)
		return ENOMEM;
	int cause = td_start_deaf_thread(&drainer->thread, function, drainer);
	if (cause)
		free(drainer->memo);
	drain->count += !cause;
	return cause;
}

static bool take_sweep(struct td_drain *drain, unsigned period_ms)
{
	uint64_t last_ms = drain->last_sweep_ms, now_ms = td_monotonic_ms();
	return now_ms - last_ms >= period_ms &&
	       atomic_compare_exchange_strong(&drain->last_sweep_ms, &last_ms, now_ms);
}

static void *run(void *context)
{
	const struct td_drainer *drainer = context;
	struct td_drain *drain = drainer->drain;
	struct td_translator_shared *shared = drain->slots->shared;
	for (;;) {
		uint32_t rung = shared->doorbell;
		if (drain->is_ending)
			return NULL;
		unsigned period_ms = shared->slots_used < drain->slots->count ?
					     SWEEP_PERIOD_MS :
					     CROWDED_SWEEP_PERIOD_MS;
		unsigned behind =
			td_slots_drain(drain->slots, drainer->memo, take_sweep(drain, period_ms));
		if (behind > 1)
			add_thread(drain, run);
		if (behind || shared->doorbell != rung)
			continue;
		shared->sleepers++;
		td_futex_wait(&shared->doorbell, rung, period_ms);
		shared->sleepers--;
	}
}

// It never unlocks the mutex, so the run-time sees our end in one way, however that comes.
static void *run_first(void *context)
{
	struct td_drain *drain = ((struct td_drainer *)context)->drain;
	pthread_mutex_t *mutex = (void *)drain->slots->shared->recorder_mutex;
	pthread_mutexattr_t attributes;
	pthread_mutexattr_init(&attributes);
	pthread_mutexattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
	pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_ROBUST);
	pthread_mutex_init(mutex, &attributes);
	pthread_mutexattr_destroy(&attributes);
	pthread_mutex_lock(mutex);
	sem_post(&drain->has_begun);
	return run(context);
}

struct td_error *td_drain_start(struct td_drain *drain, struct td_slots *slots)
{
	unsigned cores = td_core_count();
	*drain = (struct td_drain){ .slots = slots,
				    .max_count = TD_MIN(cores, TD_MAX_DRAIN_THREADS),
				    .lock = PTHREAD_MUTEX_INITIALIZER };
	sem_init(&drain->has_begun, 0, 0);
	errno = add_thread(drain, run_first);
	if (errno)
		return td_error_os("cannot start a thread");
	TEMP_FAILURE_RETRY(sem_wait(&drain->has_begun));
	return NULL;
}

// Returns how many there are, which is then final.
static unsigned order_end(struct td_drain *drain)
{
	TD_LOCK(&drain->lock);
	drain->is_ending = true;
	return drain->count;
}

void td_drain_end(struct td_drain *drain)
{
	if (!drain->slots)
		return;
	unsigned count = order_end(drain);
	drain->slots->shared->doorbell++;
	td_futex_wake_all(&drain->slots->shared->doorbell);
	for (unsigned i = 0; i < count; i++) {
		pthread_join(drain->threads[i].thread, NULL);
		free(drain->threads[i].memo);
	}
	sem_destroy(&drain->has_begun);
}
