// Numbered address ranges that may nest, flattened so that a binary search finds the innermost.
#pragma once

#include <stdint.h>

#include "base/vec.h"

struct td_interval {
	uint64_t start, end;
	uint32_t value;
	uint32_t depth; // where intervals overlap, the deepest wins, and then the one that starts
			// last
};

// A TD_VEC.
struct td_intervals {
	struct td_interval *items;
	size_t count, capacity;
};

// Leaves the intervals sorted and disjoint, covering the same addresses.
TD_MUST_USE struct td_error *td_intervals_flatten(struct td_intervals *intervals);

// In flat intervals, the index of the first that ends after `address`, or else their count.
size_t td_intervals_search(const struct td_intervals *intervals, uint64_t address);

// The flat interval that holds `address`, or NULL.
const struct td_interval *td_intervals_find(const struct td_intervals *intervals, uint64_t address);
