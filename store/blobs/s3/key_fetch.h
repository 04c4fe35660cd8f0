// Gets the keys from their source. No message quotes a key or a token.
#pragma once

#include "store/blobs/s3/keys.h"

// For a role, this makes one request, of a few seconds at most, and fails with TD_UNAVAILABLE.
// `keys` starts as all zeroes, and is deinitialised even on failure.
TD_MUST_USE struct td_error *td_s3_keys_fetch(const struct td_s3_config *config,
					      struct td_s3_keys *keys);
