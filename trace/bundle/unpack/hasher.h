// Hashes a file while it is being written. A large one gets a thread, which reads behind the
// writer.
#pragma once

#include <pthread.h>
#include <stdint.h>

#include "base/hash.h"

// All zeroes is an idle one. It must not move while it is at work.
struct td_hasher {
	int fd;
	struct td_hash *hash;
	uint8_t *buffer;
	bool has_thread;
	pthread_t thread;
	struct td_error *error; // the thread's

	pthread_mutex_t lock; // guards what follows
	pthread_cond_t changed;
	uint64_t size;
	bool is_whole;
};

// Begins with an empty file, which stays open until td_hasher_end() or td_hasher_deinit().
TD_MUST_USE struct td_error *td_hasher_begin(struct td_hasher *hasher, int fd);
// The file has grown to this size.
void td_hasher_advance(struct td_hasher *hasher, uint64_t size);
TD_MUST_USE struct td_error *td_hasher_end(struct td_hasher *hasher, struct td_digest *ret);
void td_hasher_deinit(struct td_hasher *hasher);
