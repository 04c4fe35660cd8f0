// Local copies of blobs that live elsewhere, in a folder of bounded size. The least recently used
// go first. Thread-safe, but a folder serves one process.
#pragma once

#include "store/blobs/blobs.h"

struct td_cache;

// Writes a blob to an empty file. Fails unless what it wrote has that digest.
typedef struct td_error *td_cache_fetcher(void *context, const struct td_digest *digest, int fd);

// Creates the folder `path`, or takes over what an earlier run left there.
TD_MUST_USE struct td_error *td_cache_open(int dir_fd, const char *path, uint64_t max_bytes,
					   td_cache_fetcher *fetch, void *context,
					   struct td_cache **ret);
void td_cache_close(struct td_cache *cache);
TD_DEFINE_CLEANUP(struct td_cache, td_cache_close)

// Those who ask at the same time share one fetch and its outcome, and nobody else waits for it. A
// blob that is larger than the cache is given too, but not kept.
TD_MUST_USE struct td_error *td_cache_get(struct td_cache *cache, const struct td_digest *digest,
					  int *ret_fd);

// Whether it has a copy, or is fetching one.
bool td_cache_has(struct td_cache *cache, const struct td_digest *digest);

// May take away the file that `folder_fd` holds under the blob's digest, on the same file system.
TD_MUST_USE struct td_error *td_cache_adopt(struct td_cache *cache, int folder_fd,
					    const struct td_blob *blob);

void td_cache_forget(struct td_cache *cache, const struct td_digest *digest);

void td_cache_write_metrics(struct td_cache *cache, struct td_writer *out);
