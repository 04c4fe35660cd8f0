// File descriptors: whole reads and writes, and read-only mappings.
#pragma once

#include <stdint.h>

#include "base/error.h"

// Closes *fd unless it is negative, and sets it to -1.
void td_closep(int *fd);
#define TD_AUTO_CLOSE TD_CLEANUP(td_closep)

static inline int td_take_fd(int *fd)
{
	int taken = *fd;
	*fd = -1;
	return taken;
}

TD_MUST_USE struct td_error *td_write_all(int fd, const void *data, size_t size);

// Reads `size` bytes, or fewer only at the end of the input.
TD_MUST_USE struct td_error *td_read_all(int fd, void *data, size_t size, size_t *ret_size);

struct td_bytes {
	const uint8_t *data;
	size_t size;
};

// At least this many readable zero bytes follow a mapping, so that parsers may look ahead.
#define TD_MAPPING_PADDING 4096

// Maps a whole file, even an empty one. The descriptor may be closed afterwards.
TD_MUST_USE struct td_error *td_file_map(int fd, struct td_bytes *ret);
// Accepts all zeroes.
void td_file_unmap(struct td_bytes *bytes);

// TMPDIR, or else /tmp.
const char *td_temporary_folder(void);
