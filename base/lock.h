#pragma once

#include <pthread.h>

#include "base/macros.h"

TD_DEFINE_CLEANUP(pthread_mutex_t, pthread_mutex_unlock)

// Holds a mutex to the end of the block.
#define TD_LOCK(mutex)                                                            \
	TD_CLEANUP(pthread_mutex_unlockp) pthread_mutex_t *held_mutex_ = (mutex); \
	pthread_mutex_lock(held_mutex_)
