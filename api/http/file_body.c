#include "api/http/file_body.h"

#include <microhttpd.h>
#include <string.h>

#include "base/log.h"
#include "base/packed.h"

struct body {
	int fd;
	struct td_unpacker unpacker;
	uint64_t begin, end;
	uint64_t frame; // the one in `data`, or UINT64_MAX
	char data[TD_FRAME_BYTES];
};

static void free_body(void *context)
{
	struct body *body = context;
	td_unpacker_deinit(&body->unpacker);
	td_closep(&body->fd);
	free(body);
}

TD_DEFINE_CLEANUP(struct body, free_body)

static ssize_t read_body(void *context, uint64_t position, char *data, size_t size)
{
	struct body *body = context;
	uint64_t at = body->begin + position;
	if (at >= body->end)
		return MHD_CONTENT_READER_END_OF_STREAM;
	if (body->frame != at / TD_FRAME_BYTES) {
		body->frame = UINT64_MAX;
		struct td_error *err =
			td_unpacker_read(&body->unpacker, at / TD_FRAME_BYTES, body->data);
		if (err) {
			// The status has gone out. The client gets less than the length that it was
			// told.
			td_log_failure("reply cut short", err);
			return MHD_CONTENT_READER_END_WITH_ERROR;
		}
		body->frame = at / TD_FRAME_BYTES;
	}
	size_t left = TD_MIN(body->end - at, TD_FRAME_BYTES - at % TD_FRAME_BYTES);
	size = TD_MIN(size, left);
	memcpy(data, body->data + at % TD_FRAME_BYTES, size);
	return (ssize_t)size;
}

struct td_error *td_file_body_respond(int *fd, const struct td_digest *digest,
				      struct td_range range, struct MHD_Response **ret)
{
	TD_CLEANUP(free_bodyp) struct body *body = NULL;
	TD_TRY_ALLOC(body, calloc(1, sizeof(*body)));
	body->fd = td_take_fd(fd);
	TD_TRY(td_unpacker_init_file(&body->unpacker, &body->fd, digest));
	if (!body->unpacker.is_packed) {
		TD_TRY_ALLOC(*ret, MHD_create_response_from_fd_at_offset64(range.length, body->fd,
									   range.offset));
		td_take_fd(&body->fd);
		return NULL;
	}
	body->begin = range.offset;
	body->end = range.offset + range.length;
	body->frame = UINT64_MAX;
	TD_TRY_ALLOC(*ret, MHD_create_response_from_callback(range.length, TD_FRAME_BYTES,
							     read_body, body, free_body));
	body = NULL;
	return NULL;
}
