// A common subsequence of two lists of keys.
#pragma once

#include <stdint.h>

#include "base/map.h"

struct td_keys {
	const uint64_t *items;
	uint32_t count;
};

// Sets `partners[i]` to the place in `b` of item i of `a`, or to TD_NONE. The subsequence is a
// longest one if the lists differ in a few hundred items. Past that it is built around the keys
// that each list has once, so that the time stays near linear.
TD_MUST_USE struct td_error *td_subsequence_find(struct td_keys a, struct td_keys b,
						 uint32_t *partners);
