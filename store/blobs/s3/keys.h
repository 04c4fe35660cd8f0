// The keys that sign requests, and how a role's are fetched. No message quotes a key or a token.
#pragma once

#include <stdint.h>

#include "store/blobs/s3/config.h"

struct td_s3_keys {
	char *id, *secret;
	char *session_token;   // or NULL
	int64_t expires_at_ms; // since 1970; 0 if it is not known
};

// In both, `keys` starts as all zeroes, and is deinitialised even on failure.
TD_MUST_USE struct td_error *td_s3_keys_set(struct td_s3_keys *keys, const char *id,
					    const char *secret, const char *session_token);
// For a role, this makes one request, of a few seconds at most, and fails with TD_UNAVAILABLE.
TD_MUST_USE struct td_error *td_s3_keys_fetch(const struct td_s3_config *config,
					      struct td_s3_keys *keys);
void td_s3_keys_deinit(struct td_s3_keys *keys);
