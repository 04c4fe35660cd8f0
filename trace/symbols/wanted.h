// The code whose source positions are wanted. Several units may describe one function, such as a
// template's. So each wanted byte has a bit that is set once a unit has claimed it.
#pragma once

#include "trace/symbols/intervals.h"
#include "trace/symbols/lines.h"

// All zeroes is an empty one.
struct td_wanted {
	struct td_intervals intervals; // the value of each is the number of its first bit
	uint8_t *claimed;
};

// Takes those parts of `ranges`, which are sorted and disjoint, that lie in `code`.
TD_MUST_USE struct td_error *td_wanted_init(struct td_wanted *wanted,
					    const struct td_intervals *code,
					    const struct td_address_range *ranges, size_t count);
void td_wanted_deinit(struct td_wanted *wanted);

// Moves `address` on to the first unclaimed byte before `end`. Returns its interval, or NULL.
const struct td_interval *td_wanted_find(const struct td_wanted *wanted, uint64_t *address,
					 uint64_t end);

// Where the unclaimed bytes of an interval that begin at `at` stop, or else `end`.
uint64_t td_wanted_reach(const struct td_wanted *wanted, const struct td_interval *interval,
			 uint64_t at, uint64_t end);
// The same, and it claims them.
uint64_t td_wanted_claim(struct td_wanted *wanted, const struct td_interval *interval, uint64_t at,
			 uint64_t end);
