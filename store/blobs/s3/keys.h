// The keys that sign requests, and the replies that give a role's. No message quotes a key or a
// token.
#pragma once

#include <stdint.h>

#include "base/writer.h"
#include "store/blobs/s3/config.h"

struct td_s3_keys {
	char *id, *secret;
	char *session_token;   // or NULL
	int64_t expires_at_ms; // since 1970; 0 if it is not known
};

// In both, `keys` starts as all zeroes, and is deinitialised even on failure.
TD_MUST_USE struct td_error *td_s3_keys_set(struct td_s3_keys *keys, const char *id,
					    const char *secret, const char *session_token);
// From the HTTP status and the finished body that a source of that kind gave.
TD_MUST_USE struct td_error *td_s3_keys_read(enum td_s3_key_kind kind, long status,
					     const struct td_writer *reply,
					     struct td_s3_keys *keys);
void td_s3_keys_deinit(struct td_s3_keys *keys);
