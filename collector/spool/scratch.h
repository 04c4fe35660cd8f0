// An unlinked file under TMPDIR, for pieces that come and go. Not thread-safe, but for reading.
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/vec.h"

#define TD_MAX_PIECE_BYTES (1U << 20)

// All zeroes is an empty one. The file is made when it is first needed.
struct td_scratch_file {
	bool is_open;
	int fd;
	// The file is cut into extents. One is filled at a time, and used again once it is empty.
	TD_VEC(uint32_t) piece_counts;
	size_t extent;
	uint32_t filled_bytes;
};

void td_scratch_file_deinit(struct td_scratch_file *file);

// False if there is no room.
bool td_scratch_file_put(struct td_scratch_file *file, const void *data, uint32_t size,
			 uint64_t *ret_offset);
void td_scratch_file_drop(struct td_scratch_file *file, uint64_t offset);

// A new one under TMPDIR, or -1 with errno set.
int td_unnamed_file(void);

// Whether a file may grow to `size` and leave `spare` bytes, and also what the command may need of
// that disk.
bool td_file_may_grow(int fd, uint64_t size, uint64_t spare);
