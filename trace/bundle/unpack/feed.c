#include "trace/bundle/unpack/feed.h"

#include <assert.h>
#include <errno.h>
#include <string.h>
#include <unistd.h>

// Few system calls, yet the bytes are still in the CPU's cache when they are hashed and written.
#define BUFFER_BYTES (256 << 10)

static struct td_error *peek(struct td_feed *feed, size_t wanted, struct td_bytes *ret)
{
	struct td_buffered_feed *buffered = (struct td_buffered_feed *)feed;
	assert(wanted <= BUFFER_BYTES);
	if (buffered->end - buffered->start < wanted && !buffered->is_drained) {
		buffered->end -= buffered->start;
		memmove(buffered->data, buffered->data + buffered->start, buffered->end);
		buffered->start = 0;
	}
	while (buffered->end - buffered->start < wanted && !buffered->is_drained) {
		size_t size;
		TD_TRY(buffered->read(buffered->context, buffered->data + buffered->end,
				      BUFFER_BYTES - buffered->end, &size));
		buffered->end += size;
		buffered->is_drained = !size;
	}
	*ret = (struct td_bytes){ buffered->data + buffered->start,
				  buffered->end - buffered->start };
	return NULL;
}

static void skip(struct td_feed *feed, size_t size)
{
	((struct td_buffered_feed *)feed)->start += size;
}

struct td_error *td_buffered_feed_init(struct td_buffered_feed *buffered)
{
	buffered->feed = (struct td_feed){ peek, skip };
	TD_TRY_ALLOC(buffered->data, malloc(BUFFER_BYTES));
	return NULL;
}

void td_buffered_feed_deinit(struct td_buffered_feed *buffered)
{
	free(buffered->data);
}

struct td_error *td_feed_read_fd(void *context, void *data, size_t size, size_t *ret_size)
{
	ssize_t got = TEMP_FAILURE_RETRY(read(*(int *)context, data, size));
	if (got < 0)
		return td_error_os("cannot read the upload");
	*ret_size = (size_t)got;
	return NULL;
}

bool td_bytes_start_with(struct td_bytes bytes, const void *prefix, size_t size)
{
	return bytes.size >= size && !memcmp(bytes.data, prefix, size);
}

// curl's --data drops line breaks and NULs, which is the usual way that an upload is spoilt.
#define REMEDY "send the whole file unchanged (with curl, use --data-binary)"

struct td_error *td_feed_cut(const char *what)
{
	return td_error_new(TD_INVALID, "the %s is cut short; " REMEDY, what);
}

struct td_error *td_feed_damaged(const char *what, const char *cause)
{
	return td_error_new(TD_INVALID, "the %s is damaged (%s); " REMEDY, what, cause);
}
