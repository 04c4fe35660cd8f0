// An array that grows without moving, so that threads may read its items while one appends.
// It reserves address space for its maximum, and takes memory only as it fills.
#pragma once

#include "base/error.h"

struct td_slab {
	void *items; // zeroed until written
	size_t usable_bytes, reserved_bytes;
};

TD_MUST_USE struct td_error *td_slab_init(struct td_slab *slab, size_t max_bytes);
// Makes the first `bytes` usable. Fails with TD_TOO_LARGE past the maximum.
TD_MUST_USE struct td_error *td_slab_ensure(struct td_slab *slab, size_t bytes);
// Accepts all zeroes.
void td_slab_deinit(struct td_slab *slab);
