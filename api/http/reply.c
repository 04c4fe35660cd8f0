#include "api/http/reply.h"

#include <ctype.h>
#include <inttypes.h>
#include <microhttpd.h>
#include <stdarg.h>
#include <stdio.h>

#include "api/http/asset.h"
#include "api/http/clients.h"
#include "api/http/file_body.h"
#include "api/http/problem.h"
#include "api/http/range.h"
#include "base/log.h"
#include "base/text.h"
#include "store/answers.h"
#include "store/traces.h"

#define STREAM_BLOCK_BYTES ((size_t)64 << 10)

// `response` is NULL if its allocation failed.
static struct td_error *set_reply(struct td_request *request, unsigned status, const char *type,
				  struct MHD_Response *response)
{
	if (!response)
		return td_error_no_memory();
	if (request->response)
		MHD_destroy_response(request->response);
	request->response = response;
	request->status = status;
	if (!type)
		return NULL;
	TD_TRY(td_reply_header(request, "Content-Type", "%s", type));
	// Replies hold users' text and files, which a browser must never take for a page.
	return td_reply_header(request, "X-Content-Type-Options", "nosniff");
}

struct td_error *td_reply_bytes(struct td_request *request, unsigned status, const char *type,
				const void *data, size_t size)
{
	request->report.reply_bytes = size;
	return set_reply(
		request, status, type,
		MHD_create_response_from_buffer(size, (void *)data, MHD_RESPMEM_MUST_COPY));
}

struct td_error *td_reply_written(struct td_request *request, unsigned status, const char *type,
				  struct td_writer *out)
{
	TD_TRY(td_writer_finish(out));
	request->report.reply_bytes = out->size;
	struct MHD_Response *response =
		MHD_create_response_from_buffer(out->size, out->data, MHD_RESPMEM_MUST_FREE);
	if (response) {
		request->written = (struct td_bytes){ (uint8_t *)out->data, out->size };
		*out = (struct td_writer){ 0 };
	}
	return set_reply(request, status, type, response);
}

// It may outlive its request, but is read only while that lasts.
struct stream {
	struct td_answer *answer;
	struct td_request *request;
};

static ssize_t read_stream(void *context, uint64_t position, char *data, size_t size)
{
	(void)position;
	struct stream *stream = context;
	td_connection_set_busy(stream->request->connection, true);
	struct td_error *err = td_answer_read(stream->answer, data, size, &size);
	td_connection_set_busy(stream->request->connection, false);
	if (err) {
		// The status has gone out. The client sees a body without its last chunk.
		td_log(TD_LOG_ERROR, "reply cut short",
		       td_log_text("request_id", stream->request->report.id),
		       td_log_text("error", err->message));
		td_error_free(err);
		return MHD_CONTENT_READER_END_WITH_ERROR;
	}
	stream->request->report.reply_bytes += size;
	return size ? (ssize_t)size : MHD_CONTENT_READER_END_OF_STREAM;
}

static void free_stream(void *context)
{
	struct stream *stream = context;
	td_answer_free(stream->answer);
	free(stream);
}

static struct td_error *reply_answer(struct td_request *request, const char *type,
				     struct td_answer *answer)
{
	TD_CLEANUP(td_answer_freep) struct td_answer *owned = answer;
	struct td_bytes whole;
	if (td_answer_whole(owned, &whole))
		return td_reply_bytes(request, 200, type, whole.data, whole.size);

	struct stream *stream;
	TD_TRY_ALLOC(stream, malloc(sizeof(*stream)));
	*stream = (struct stream){ TD_TAKE(owned), request };
	struct MHD_Response *response = MHD_create_response_from_callback(
		MHD_SIZE_UNKNOWN, STREAM_BLOCK_BYTES, read_stream, stream, free_stream);
	if (!response)
		free_stream(stream);
	// libmicrohttpd 0.9.75 sends a last chunk even after HEAD, and the client would take that
	// for the start of its next reply.
	else if (td_text_equal(request->report.method, MHD_HTTP_METHOD_HEAD))
		MHD_set_response_options(response, MHD_RF_HTTP_1_0_COMPATIBLE_STRICT, MHD_RO_END);
	return set_reply(request, 200, type, response);
}

static struct td_error *set_tag(struct td_request *request, const struct td_digest *tag)
{
	return td_reply_header(request, "ETag", "\"%s\"", tag->hex);
}

static struct td_error *reply_not_modified(struct td_request *request, const struct td_digest *tag)
{
	TD_TRY(td_reply_bytes(request, 304, NULL, NULL, 0));
	return set_tag(request, tag);
}

struct td_error *td_reply_tagged(struct td_request *request, const char *type,
				 const struct td_digest *tag, struct td_writer *out)
{
	if (td_tag_is_known(tag, td_request_header(request, "If-None-Match")))
		return reply_not_modified(request, tag);
	TD_TRY(td_reply_written(request, 200, type, out));
	return set_tag(request, tag);
}

struct td_error *td_reply_answer(struct td_request *request, const char *type,
				 const struct td_tagged_answer *tagged)
{
	if (!tagged->answer)
		return reply_not_modified(request, &tagged->tag);
	TD_TRY(reply_answer(request, type, tagged->answer));
	return set_tag(request, &tagged->tag);
}

struct td_error *td_reply_asset(struct td_request *request, const char *type,
				const struct td_asset *asset)
{
	size_t size = (size_t)(asset->end - asset->begin);
	struct td_digest tag;
	TD_TRY(td_hash_bytes(asset->begin, size, &tag));
	if (td_tag_is_known(&tag, td_request_header(request, "If-None-Match")))
		return reply_not_modified(request, &tag);
	TD_TRY(td_reply_bytes(request, 200, type, asset->begin, size));
	TD_TRY(set_tag(request, &tag));
	return td_reply_header(request, "Cache-Control", "no-cache");
}

static struct td_error *refuse_range(struct td_request *request, uint64_t size)
{
	char detail[96];
	snprintf(detail, sizeof(detail),
		 "the range is outside the file, which has %" PRIu64 " bytes", size);
	TD_TRY(td_reply_refusal(request, 416, detail));
	return td_reply_header(request, "Content-Range", "bytes */%" PRIu64, size);
}

struct td_error *td_reply_file(struct td_request *request, const struct td_stored_file *file)
{
	TD_AUTO_CLOSE int fd = file->fd;
	if (td_tag_is_known(&file->digest, td_request_header(request, "If-None-Match")))
		return reply_not_modified(request, &file->digest);
	char tag[sizeof(file->digest.hex) + 2];
	snprintf(tag, sizeof(tag), "\"%s\"", file->digest.hex);
	bool is_same_file = strcmp(td_request_header(request, "If-Range") ?: tag, tag) == 0;
	struct td_range range = td_range_parse(
		is_same_file ? td_request_header(request, "Range") : NULL, file->size_bytes);
	if (range.kind == TD_RANGE_UNSATISFIABLE)
		return refuse_range(request, file->size_bytes);

	struct MHD_Response *response = NULL;
	TD_TRY(td_file_body_respond(&fd, &file->digest, range, &response));
	request->report.reply_bytes = range.length;
	TD_TRY(set_reply(request, range.kind == TD_RANGE_PART ? 206 : 200, TD_MEDIA_BYTES,
			 response));
	if (range.kind == TD_RANGE_PART)
		TD_TRY(td_reply_header(request, "Content-Range",
				       "bytes %" PRIu64 "-%" PRIu64 "/%" PRIu64, range.offset,
				       range.offset + range.length - 1, file->size_bytes));
	TD_TRY(set_tag(request, &file->digest));
	return td_reply_header(request, "Accept-Ranges", "bytes");
}

struct td_error *td_reply_header(struct td_request *request, const char *name, const char *format,
				 ...)
{
	char value[512];
	va_list args;
	va_start(args, format);
	int length = vsnprintf(value, sizeof(value), format, args);
	va_end(args);
	if ((size_t)length >= sizeof(value) ||
	    MHD_add_response_header(request->response, name, value) != MHD_YES)
		return td_error_new(TD_INTERNAL, "cannot set the header %s", name);
	return NULL;
}

struct td_error *td_reply_file_name(struct td_request *request, const char *format, ...)
{
	if (request->status >= 300)
		return NULL;
	char name[256];
	va_list args;
	va_start(args, format);
	vsnprintf(name, sizeof(name), format, args);
	va_end(args);
	// A leading dot would hide the file, and a leading dash would read as an option.
	for (char *c = name; *c; c++)
		if (!isascii(*c) || !(isalnum((uint8_t)*c) || (c > name && strchr(".-", *c))))
			*c = '_';
	return td_reply_header(request, "Content-Disposition", "attachment; filename=\"%s\"", name);
}
