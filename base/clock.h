// The time now.
#pragma once

#include <stdint.h>

// For timeouts: it never steps.
uint64_t td_monotonic_ms(void);
// Since 1970.
int64_t td_wall_clock_ms(void);
