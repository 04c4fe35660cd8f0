// Wakes the threads of this daemon that wait for jobs to come or to end. Thread-safe.
#pragma once

#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>

struct td_wakeup {
	pthread_mutex_t lock; // guards what follows
	pthread_cond_t changed;
	uint64_t changes;
	bool stopped;
};

#define TD_WAKEUP_INIT                                                                 \
	{                                                                              \
		.lock = PTHREAD_MUTEX_INITIALIZER, .changed = PTHREAD_COND_INITIALIZER \
	}

// Call it after a commit that added or removed jobs.
void td_wakeup_notify(struct td_wakeup *wakeup);

// To wait for a job: take the count of changes, read the catalog, then wait for the count to move.
// Other daemons do not move it.
uint64_t td_wakeup_changes(struct td_wakeup *wakeup);
// Returns at the timeout too. False once it is stopped.
bool td_wakeup_wait(struct td_wakeup *wakeup, uint64_t changes, uint64_t timeout_ms);
// The same, for the next change.
bool td_wakeup_rest(struct td_wakeup *wakeup, uint64_t timeout_ms);

// Ends every wait, now and later.
void td_wakeup_stop(struct td_wakeup *wakeup);
