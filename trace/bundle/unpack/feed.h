// A stream of bytes that is read in place. Feeds stack: a pipe, a part of a form, a decompressor.
#pragma once

#include <stdbool.h>

#include "base/file.h"

struct td_feed {
	// Shows at least `wanted` bytes, up to 32 KiB, or fewer only at the end. They stay valid
	// until the next peek.
	struct td_error *(*peek)(struct td_feed *feed, size_t wanted, struct td_bytes *ret);
	// Moves past bytes that the last peek showed.
	void (*skip)(struct td_feed *feed, size_t size);
};

// Makes a feed of a function that fills a buffer.
struct td_buffered_feed {
	struct td_feed feed;
	// Gives 0 bytes only at the end.
	struct td_error *(*read)(void *context, void *data, size_t size, size_t *ret_size);
	void *context;
	uint8_t *data;
	size_t start, end;
	bool is_drained;
};

// Set `read` and `context` first.
TD_MUST_USE struct td_error *td_buffered_feed_init(struct td_buffered_feed *buffered);
void td_buffered_feed_deinit(struct td_buffered_feed *buffered);

// A `read` whose context points to a file descriptor.
TD_MUST_USE struct td_error *td_feed_read_fd(void *context, void *data, size_t size,
					     size_t *ret_size);

bool td_bytes_start_with(struct td_bytes bytes, const void *prefix, size_t size);

// TD_INVALID for a stream of the kind `what`, such as "tar archive".
TD_RETURNS_ERROR struct td_error *td_feed_cut(const char *what);
TD_RETURNS_ERROR struct td_error *td_feed_damaged(const char *what, const char *cause);
