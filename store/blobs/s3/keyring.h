// Keeps the current keys, and renews a role's before they expire. Thread-safe.
#pragma once

#include <pthread.h>

#include "store/blobs/s3/keys.h"

struct td_s3_keyring {
	const struct td_s3_config *config;
	pthread_mutex_t lock; // guards the rest
	pthread_cond_t fetched;
	struct td_s3_keys keys;
	struct td_error *failure; // of the last fetch
	uint64_t fetched_at_ms, renew_at_ms;
	bool is_fetching, is_distrusted;
};

#define TD_S3_KEYRING_INIT(config)                                          \
	{                                                                   \
		config, PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER \
	}

// Gives a copy, as td_s3_keys_fetch() would. While a renewal is under way or fails, the old keys
// serve as long as they last.
TD_MUST_USE struct td_error *td_s3_keyring_get(struct td_s3_keyring *ring, struct td_s3_keys *keys);
// The store has refused the keys, so the next call fetches others.
void td_s3_keyring_distrust(struct td_s3_keyring *ring);
void td_s3_keyring_deinit(struct td_s3_keyring *ring);
