// The last answers that were costly to make, in memory and within a fixed size. Thread-safe.
#pragma once

#include <pthread.h>

#include "base/file.h"
#include "base/hash.h"
#include "base/writer.h"

#define TD_MAX_CACHED_ANSWERS 256

struct td_cached_answer {
	struct td_digest tag;
	char *data;
	size_t size;
};

struct td_answer_cache {
	pthread_mutex_t mutex;
	struct td_cached_answer entries[TD_MAX_CACHED_ANSWERS]; // the last one used comes first
	size_t count, total_bytes;
};

// clang-format off
#define TD_ANSWER_CACHE_INIT { .mutex = PTHREAD_MUTEX_INITIALIZER }
// clang-format on

void td_answer_cache_deinit(struct td_answer_cache *cache);

// Writes the answer with that tag, if it is there.
bool td_answer_cache_get(struct td_answer_cache *cache, const struct td_digest *tag,
			 struct td_writer *out);
// Keeps a copy, if there is the memory.
void td_answer_cache_put(struct td_answer_cache *cache, const struct td_digest *tag,
			 struct td_bytes answer);
