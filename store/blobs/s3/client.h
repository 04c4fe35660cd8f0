// Requests to one bucket, over connections that are kept, with retries. Thread-safe.
#pragma once

#include "base/writer.h"
#include "store/blobs/s3/body.h"
#include "store/blobs/s3/config.h"

struct td_s3;

struct td_s3_request {
	const char *method;
	const struct td_digest *blob; // NULL for the bucket itself
	// libcurl 7.88 signs it as it stands: sort it, escape it, and give each name an '='.
	const char *query;
	const struct td_s3_body *body;
	const int *target; // a file that takes the blob, which must match its digest
	// An element that the reply must have. S3 may fail after it has sent the status 200.
	const char *expected;
	// For each try. With 0, one may go on while bytes move, and a SlowDown is sat out.
	long timeout_ms;
	bool is_probe;			    // gets one try
	const char *name;		    // in place of `blob`: another object under the prefix
	uint64_t generation;		    // of the blob
	uint64_t range_offset, range_bytes; // with the latter, only that part comes, as `text`
};

struct td_s3_reply {
	struct td_writer text;
	uint64_t size_bytes; // its Content-Length
	char etag[128];
	char code[48];	   // S3's name for a failure, or empty
	bool is_throttled; // the store asks for fewer requests
	bool was_repeated; // it is not the reply to the first try
};

static inline void td_s3_reply_deinit(struct td_s3_reply *reply)
{
	td_writer_deinit(&reply->text);
}

#define TD_AUTO_S3_REPLY TD_CLEANUP(td_s3_reply_deinit)

TD_MUST_USE struct td_error *td_s3_open(const char *location, struct td_s3 **ret);
void td_s3_close(struct td_s3 *s3);
TD_DEFINE_CLEANUP(struct td_s3, td_s3_close)

const struct td_s3_config *td_s3_get_config(const struct td_s3 *s3);

// Calls fail within a second from now on, those in progress too.
void td_s3_interrupt(struct td_s3 *s3);

// Fails with TD_NOT_FOUND for an absent blob, with TD_INTERNAL for one that does not match its
// digest, and with TD_UNAVAILABLE for all else that the server does or fails to do. `reply` starts
// as all zeroes, and is deinitialised in any case. It may be NULL.
TD_MUST_USE struct td_error *td_s3_call(struct td_s3 *s3, const struct td_s3_request *request,
					struct td_s3_reply *reply);

void td_s3_write_metrics(struct td_s3 *s3, struct td_writer *out);
