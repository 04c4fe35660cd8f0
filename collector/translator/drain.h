// The threads that read the slots while the command runs: one, and more if it falls behind.
#pragma once

#include <semaphore.h>

#include "collector/translator/slots.h"

#define TD_MAX_DRAIN_THREADS 64

struct td_drainer {
	struct td_drain *drain;
	struct td_repack_memo *memo;
	pthread_t thread;
};

// All zeroes is one that has not started.
struct td_drain {
	struct td_slots *slots;
	unsigned max_count;
	sem_t has_begun;
	atomic_bool is_ending;
	_Atomic uint64_t last_sweep_ms;

	pthread_mutex_t lock; // for the rest
	struct td_drainer threads[TD_MAX_DRAIN_THREADS];
	unsigned count;
};

// From its return until td_drain_end(), the run-time sees that the recorder is alive.
TD_MUST_USE struct td_error *td_drain_start(struct td_drain *drain, struct td_slots *slots);
void td_drain_end(struct td_drain *drain);
