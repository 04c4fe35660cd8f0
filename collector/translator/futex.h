// Waiting on a word of the shared memory.
#pragma once

#include <limits.h>
#include <linux/futex.h>
#include <stdint.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

// For less than a second.
static inline void td_futex_wait(_Atomic uint32_t *word, uint32_t seen, unsigned ms)
{
	syscall(SYS_futex, word, FUTEX_WAIT, seen, &(struct timespec){ .tv_nsec = ms * 1000000L });
}

static inline void td_futex_wake_all(_Atomic uint32_t *word)
{
	syscall(SYS_futex, word, FUTEX_WAKE, INT_MAX);
}
