#include "store/blobs/s3/transfer.h"

#include <inttypes.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "store/blobs/s3/http.h"

// Without a byte in either direction. SeaweedFS holds writes back for 15 s after it starts.
#define STALL_MS 10000U
#define WRITE_STALL_MS 30000U
#define MAX_TEXT_BYTES (8 << 20) // a page of a listing has less than 2 MiB
#define BUFFER_BYTES (256L << 10)
#define EMPTY_SHA256 "e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855"

struct transfer {
	CURL *curl;
	const atomic_bool *is_interrupted;
	const struct td_s3_request *request;
	struct td_s3_reply *reply;
	struct td_hash *hash;
	uint64_t sent_bytes;
	curl_off_t moved_bytes;
	uint64_t moved_at_ms;
	struct td_error *error;
};

static size_t give_body(char *buffer, size_t size, size_t count, void *context)
{
	struct transfer *transfer = context;
	const struct td_s3_body *body = transfer->request->body;
	size = TD_MIN(size * count, body->size_bytes - transfer->sent_bytes);
	if (body->text) {
		memcpy(buffer, body->text + transfer->sent_bytes, size);
	} else if (pread(body->fd, buffer, size, (off_t)(body->offset + transfer->sent_bytes)) !=
		   (ssize_t)size) {
		transfer->error = td_error_os("cannot read a file for the object store");
		return CURL_READFUNC_ABORT;
	}
	transfer->sent_bytes += size;
	return size;
}

// libcurl starts again by itself when a kept connection turns out to be closed.
static int rewind_body(void *context, curl_off_t offset, int origin)
{
	((struct transfer *)context)->sent_bytes = (uint64_t)offset;
	return origin == SEEK_SET ? CURL_SEEKFUNC_OK : CURL_SEEKFUNC_CANTSEEK;
}

static size_t take_reply(char *data, size_t size, size_t count, void *context)
{
	struct transfer *transfer = context;
	size *= count;
	long status = 0;
	curl_easy_getinfo(transfer->curl, CURLINFO_RESPONSE_CODE, &status);
	if (status == 200 && transfer->request->target) {
		td_hash_update(transfer->hash, data, size);
		transfer->error =
			td_error_wrap(td_write_all(*transfer->request->target, data, size),
				      "cannot keep a blob from the object store");
		return transfer->error ? 0 : size;
	}
	td_write(&transfer->reply->text, data, size);
	return transfer->reply->text.size > MAX_TEXT_BYTES ? 0 : size;
}

static unsigned patience_ms(const struct td_s3_request *request)
{
	return request->body ? WRITE_STALL_MS : STALL_MS;
}

// libcurl's own check averages the speed, and so notices a stall several seconds late.
static int watch(void *context, curl_off_t to_receive, curl_off_t received, curl_off_t to_send,
		 curl_off_t sent)
{
	(void)to_receive, (void)to_send;
	struct transfer *transfer = context;
	if (received + sent != transfer->moved_bytes) {
		transfer->moved_bytes = received + sent;
		transfer->moved_at_ms = td_monotonic_ms();
	}
	return *transfer->is_interrupted ||
	       td_monotonic_ms() - transfer->moved_at_ms > patience_ms(transfer->request);
}

// libcurl 7.88 does not send the body's hash, which S3 demands, but signs with one that it is
// given. It would also sign a header that is listed only to remove it, so "Expect" stays.
static struct td_error *sign(CURL *curl, const struct td_s3_config *config,
			     const struct td_s3_keys *keys, const struct td_s3_body *body,
			     struct curl_slist **headers)
{
	TD_TRY(td_s3_add_header(headers, "x-amz-content-sha256",
				body ? body->digest.hex : EMPTY_SHA256));
	if (body && *body->md5)
		TD_TRY(td_s3_add_header(headers, "content-md5", body->md5));
	if (keys->session_token)
		TD_TRY(td_s3_add_header(headers, "x-amz-security-token", keys->session_token));
	TD_AUTO_FREE char *scope = NULL;
	TD_TRY_ALLOC(scope, td_format("aws:amz:%s:s3", config->region));
	if (curl_easy_setopt(curl, CURLOPT_AWS_SIGV4, scope) ||
	    curl_easy_setopt(curl, CURLOPT_USERNAME, keys->id) ||
	    curl_easy_setopt(curl, CURLOPT_PASSWORD, keys->secret) ||
	    curl_easy_setopt(curl, CURLOPT_HTTPHEADER, *headers))
		return td_error_new(TD_INTERNAL, "libcurl cannot sign requests for S3");
	return NULL;
}

static struct td_error *aim(CURL *curl, const struct td_s3_config *config,
			    const struct td_s3_request *request)
{
	TD_AUTO_WRITER struct td_writer url = { 0 };
	td_write_text(&url, config->bucket_url);
	if (request->blob)
		td_writef(&url, "/%s%.2s/%s", config->prefix, request->blob->hex,
			  request->blob->hex);
	else if (request->name)
		td_writef(&url, "/%s%s", config->prefix, request->name);
	if (request->generation)
		td_writef(&url, ".%" PRIu64, request->generation);
	if (request->query)
		td_writef(&url, "?%s", request->query);
	TD_TRY(td_writer_finish(&url));
	TD_TRY(td_s3_set_url(curl, url.data, config->ca_bundle));
	if (curl_easy_setopt(curl, CURLOPT_CUSTOMREQUEST, request->method))
		return td_error_no_memory();
	char range[48];
	snprintf(range, sizeof(range), "%" PRIu64 "-%" PRIu64, request->range_offset,
		 request->range_offset + request->range_bytes - 1);
	if (request->range_bytes && curl_easy_setopt(curl, CURLOPT_RANGE, range))
		return td_error_no_memory();
	curl_easy_setopt(curl, CURLOPT_NOBODY, (long)td_text_equal(request->method, "HEAD"));
	if (request->body) {
		curl_easy_setopt(curl, CURLOPT_UPLOAD, 1L);
		curl_easy_setopt(curl, CURLOPT_INFILESIZE_LARGE,
				 (curl_off_t)request->body->size_bytes);
	}
	curl_easy_setopt(curl, CURLOPT_TIMEOUT_MS, request->timeout_ms);
	return NULL;
}

static void attach(CURL *curl, struct transfer *transfer)
{
	curl_easy_setopt(curl, CURLOPT_BUFFERSIZE, BUFFER_BYTES);
	curl_easy_setopt(curl, CURLOPT_UPLOAD_BUFFERSIZE, BUFFER_BYTES);
	curl_easy_setopt(curl, CURLOPT_READFUNCTION, give_body);
	curl_easy_setopt(curl, CURLOPT_READDATA, transfer);
	curl_easy_setopt(curl, CURLOPT_SEEKFUNCTION, rewind_body);
	curl_easy_setopt(curl, CURLOPT_SEEKDATA, transfer);
	curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, take_reply);
	curl_easy_setopt(curl, CURLOPT_WRITEDATA, transfer);
	curl_easy_setopt(curl, CURLOPT_XFERINFOFUNCTION, watch);
	curl_easy_setopt(curl, CURLOPT_XFERINFODATA, transfer);
	curl_easy_setopt(curl, CURLOPT_NOPROGRESS, 0L);
}

static void read_headers(CURL *curl, struct td_s3_reply *reply)
{
	curl_off_t length = -1;
	curl_easy_getinfo(curl, CURLINFO_CONTENT_LENGTH_DOWNLOAD_T, &length);
	reply->size_bytes = (uint64_t)length;
	struct curl_header *etag;
	if (curl_easy_header(curl, "ETag", 0, CURLH_HEADER, -1, &etag) == CURLHE_OK)
		snprintf(reply->etag, sizeof(reply->etag), "%s", etag->value);
}

struct td_error *td_s3_transfer(CURL *curl, const struct td_s3_config *config,
				const struct td_s3_keys *keys, const atomic_bool *is_interrupted,
				const struct td_s3_request *request, struct td_s3_reply *reply,
				struct td_s3_outcome *ret)
{
	TD_CLEANUP(td_hash_freep) struct td_hash *hash = NULL;
	TD_TRY(td_hash_new(&hash));
	if (request->target &&
	    (ftruncate(*request->target, 0) < 0 || lseek(*request->target, 0, SEEK_SET) < 0))
		return td_error_os("cannot keep a blob from the object store");
	TD_CLEANUP(curl_slist_free_allp) struct curl_slist *headers = NULL;
	TD_TRY(aim(curl, config, request));
	TD_TRY(sign(curl, config, keys, request->body, &headers));
	struct transfer transfer = { .curl = curl,
				     .is_interrupted = is_interrupted,
				     .request = request,
				     .reply = reply,
				     .hash = hash,
				     .moved_at_ms = td_monotonic_ms() };
	attach(curl, &transfer);
	curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, ret->detail);

	ret->result = curl_easy_perform(curl);
	TD_TRY(transfer.error);
	if (ret->result == CURLE_ABORTED_BY_CALLBACK) {
		if (*is_interrupted)
			return td_error_new(TD_UNAVAILABLE, "the server is shutting down");
		ret->result = CURLE_OPERATION_TIMEDOUT;
		snprintf(ret->detail, sizeof(ret->detail), "no answer for %u s",
			 patience_ms(request) / 1000);
	}
	curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &ret->status);
	ret->received = td_hash_finish(hash);
	read_headers(curl, reply);
	return td_writer_finish(&reply->text);
}
