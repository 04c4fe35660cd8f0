// Whether uploads can succeed. Thread-safe.
//
// Each check looks for the causes that reading shows. Others show only in a write, so one is tried
// now and then, and its result stands until the next.
#pragma once

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"

struct td_store;

struct td_readiness {
	atomic_bool is_doubted; // a real write has failed since the last trial
	pthread_mutex_t lock;	// guards the rest
	bool is_trying;
	uint64_t next_trial_ms;
	struct td_error *failure; // of the last trial
};

#define TD_READINESS_INIT                         \
	{                                         \
		.lock = PTHREAD_MUTEX_INITIALIZER \
	}

TD_MUST_USE struct td_error *td_readiness_check(struct td_store *store);
// Passes the result of a real write through. After a failure, the next check makes a trial.
TD_MUST_USE struct td_error *td_readiness_note(struct td_readiness *readiness,
					       struct td_error *err);
void td_readiness_deinit(struct td_readiness *readiness);
