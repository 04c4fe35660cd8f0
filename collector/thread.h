#pragma once

#include <pthread.h>
#include <signal.h>

// As pthread_create(), for a thread that blocks all signals: those are for the collector's owner.
static inline int td_start_deaf_thread(pthread_t *ret, void *(*function)(void *context),
				       void *context)
{
	sigset_t all, old;
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &old);
	int cause = pthread_create(ret, NULL, function, context);
	pthread_sigmask(SIG_SETMASK, &old, NULL);
	return cause;
}
