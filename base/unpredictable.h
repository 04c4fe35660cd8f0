// For the few loops whose data no branch predictor can guess, and which wait for every cycle.
#pragma once

#include <stdint.h>

// The same value, of which the compiler then knows nothing. So it neither branches on one that is 0
// or 1, nor adds up an address in another order.
#define td_opaque(value)                     \
	({                                   \
		__auto_type copy_ = (value); \
		__asm__("" : "+r"(copy_));   \
		copy_;                       \
	})

// Always reads `if_positive`, and never branches.
static inline uint32_t td_choose(int64_t condition, const uint32_t *if_positive, uint32_t otherwise)
{
	__asm__("test %1, %1; cmovg %2, %0"
		: "+r"(otherwise)
		: "r"(condition), "m"(*if_positive)
		: "cc");
	return otherwise;
}
