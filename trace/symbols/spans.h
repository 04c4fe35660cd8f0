// Numbered address ranges that may nest, flattened so that a binary search finds the innermost.
#pragma once

#include <stdint.h>

#include "base/vec.h"

struct td_span {
	uint64_t start, end;
	uint32_t value;
	uint32_t depth; // where spans overlap, the deepest wins, and then the one that starts last
};

// A TD_VEC.
struct td_spans {
	struct td_span *items;
	size_t count, capacity;
};

// Leaves the spans sorted and disjoint, covering the same addresses.
TD_MUST_USE struct td_error *td_spans_flatten(struct td_spans *spans);

// In flat spans, the index of the first that ends after `address`, or else their count.
size_t td_spans_search(const struct td_spans *spans, uint64_t address);

// The flat span that holds `address`, or NULL.
const struct td_span *td_spans_find(const struct td_spans *spans, uint64_t address);
