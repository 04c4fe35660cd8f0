// What a request sends, with its checksums.
#pragma once

#include <stdint.h>

#include "base/hash.h"

// Text or, if that is NULL, part of a file.
struct td_s3_body {
	const char *text;
	int fd;
	uint64_t offset, size_bytes;
	struct td_digest digest; // signed, so that the server refuses other bytes
	// In base64. A bucket with Object Lock demands a checksum, and all stores know this one.
	// Empty where the system forbids MD5.
	char md5[25];
};

TD_MUST_USE struct td_error *td_s3_text_body(const char *text, struct td_s3_body *ret);
// `digest` is NULL unless that of these bytes is known.
TD_MUST_USE struct td_error *td_s3_file_body(int fd, uint64_t offset, uint64_t size_bytes,
					     const struct td_digest *digest,
					     struct td_s3_body *ret);
