#include "store/core/wakeup.h"

#include "base/clock.h"

static void announce(struct td_wakeup *wakeup, bool stop)
{
	pthread_mutex_lock(&wakeup->lock);
	wakeup->changes++;
	wakeup->stopped |= stop;
	pthread_cond_broadcast(&wakeup->changed);
	pthread_mutex_unlock(&wakeup->lock);
}

void td_wakeup_notify(struct td_wakeup *wakeup)
{
	announce(wakeup, false);
}

uint64_t td_wakeup_changes(struct td_wakeup *wakeup)
{
	pthread_mutex_lock(&wakeup->lock);
	uint64_t changes = wakeup->changes;
	pthread_mutex_unlock(&wakeup->lock);
	return changes;
}

bool td_wakeup_wait(struct td_wakeup *wakeup, uint64_t changes, uint64_t timeout_ms)
{
	struct timespec until = td_deadline_in(timeout_ms);

	pthread_mutex_lock(&wakeup->lock);
	for (int late = 0; !late && !wakeup->stopped && wakeup->changes == changes;)
		late = pthread_cond_clockwait(&wakeup->changed, &wakeup->lock, CLOCK_MONOTONIC,
					      &until);
	bool running = !wakeup->stopped;
	pthread_mutex_unlock(&wakeup->lock);
	return running;
}

bool td_wakeup_rest(struct td_wakeup *wakeup, uint64_t timeout_ms)
{
	return td_wakeup_wait(wakeup, td_wakeup_changes(wakeup), timeout_ms);
}

void td_wakeup_stop(struct td_wakeup *wakeup)
{
	announce(wakeup, true);
}
