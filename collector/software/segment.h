// The System V segment that a recorder shares with traced programs.
#pragma once

#include <stdint.h>

#include "base/error.h"

// All zeroes is none.
struct td_shared_segment {
	int id;
	void *memory;
};

// Makes room for a header and `*count` items, or lowers that until the system allows it. Memory is
// zeroed, and used only as it is touched.
TD_MUST_USE struct td_error *td_shared_segment_init(struct td_shared_segment *segment,
						    size_t header_bytes, size_t item_bytes,
						    uint32_t *count);
void td_shared_segment_deinit(struct td_shared_segment *segment);
