// SHA-256, MD5, hex digits and random bytes.
#pragma once

#include <stdbool.h>

#include "base/error.h"

// In lower-case hex. It names a blob.
struct td_digest {
	char hex[65];
};

// False unless `text` is 64 lower-case hex digits. It may be NULL.
bool td_digest_parse(const char *text, struct td_digest *ret);

bool td_digest_equal_in_constant_time(const struct td_digest *a, const struct td_digest *b);

struct td_hash;

TD_MUST_USE struct td_error *td_hash_new(struct td_hash **ret);
void td_hash_update(struct td_hash *hash, const void *data, size_t size);
// Also starts the hash afresh.
struct td_digest td_hash_finish(struct td_hash *hash);
void td_hash_free(struct td_hash *hash);
TD_DEFINE_CLEANUP(struct td_hash, td_hash_free)

TD_MUST_USE struct td_error *td_hash_bytes(const void *data, size_t size, struct td_digest *ret);

#define TD_MD5_BYTES 16

// For formats that have it. False where the system forbids MD5.
bool td_md5(const void *data, size_t size, unsigned char ret[TD_MD5_BYTES]);

// Writes 2 * size lower-case digits and a NUL.
void td_hex_encode(const void *data, size_t size, char *ret);

// The same for `size` secret random bytes, 32 at most.
TD_MUST_USE struct td_error *td_random_hex(size_t size, char *ret);
