// Seeded random numbers.
#pragma once

#include <stdbool.h>
#include <stdint.h>

// The next value of a seeded sequence, below `bound`.
uint64_t random_below(uint64_t *seed, uint64_t bound);

static inline bool one_in(uint64_t *seed, uint64_t count)
{
	return random_below(seed, count) == 0;
}
