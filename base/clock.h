// The time now.
#pragma once

#include <stdint.h>
#include <time.h>

// For timeouts: it never steps.
uint64_t td_monotonic_ms(void);
uint64_t td_monotonic_us(void);
// Since 1970.
int64_t td_wall_clock_ms(void);

// That long from now on CLOCK_MONOTONIC, for pthread_cond_clockwait().
struct timespec td_deadline_in(uint64_t ms);
