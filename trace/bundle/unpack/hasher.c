#include "trace/bundle/unpack/hasher.h"

#include <errno.h>
#include <unistd.h>

#include "base/lock.h"

#define BUFFER_BYTES ((uint64_t)128 << 10)
#define MIN_BYTES_FOR_THREAD ((uint64_t)512 << 10)

// Waits until there are bytes past `done`, and counts them. 0 at the end.
static uint64_t await_bytes(struct td_hasher *hasher, uint64_t done)
{
	TD_LOCK(&hasher->lock);
	while (hasher->size <= done && !hasher->is_whole)
		pthread_cond_wait(&hasher->changed, &hasher->lock);
	return TD_MAX(hasher->size, done) - done;
}

static void *hash_file(void *argument)
{
	struct td_hasher *hasher = argument;
	for (uint64_t done = 0, ready; (ready = await_bytes(hasher, done));) {
		ssize_t got = TEMP_FAILURE_RETRY(pread(hasher->fd, hasher->buffer,
						       TD_MIN(ready, BUFFER_BYTES), (off_t)done));
		if (got <= 0) {
			hasher->error =
				got ? td_error_os("cannot read the upload back") :
				      td_error_new(TD_INTERNAL,
						   "the upload shrank while it was read back");
			break;
		}
		td_hash_update(hasher->hash, hasher->buffer, (size_t)got);
		done += (uint64_t)got;
	}
	return NULL;
}

static void announce(struct td_hasher *hasher, uint64_t size, bool is_whole)
{
	TD_LOCK(&hasher->lock);
	hasher->size = size;
	hasher->is_whole = is_whole;
	pthread_cond_signal(&hasher->changed);
}

struct td_error *td_hasher_begin(struct td_hasher *hasher, int fd)
{
	*hasher = (struct td_hasher){ fd, hasher->hash, hasher->buffer,
				      .lock = PTHREAD_MUTEX_INITIALIZER,
				      .changed = PTHREAD_COND_INITIALIZER };
	if (!hasher->buffer)
		TD_TRY_ALLOC(hasher->buffer, malloc(BUFFER_BYTES));
	return hasher->hash ? NULL : td_hash_new(&hasher->hash);
}

void td_hasher_advance(struct td_hasher *hasher, uint64_t size)
{
	announce(hasher, size, false);
	// If none can start, the file is hashed at its end.
	if (!hasher->has_thread && size >= MIN_BYTES_FOR_THREAD)
		hasher->has_thread = pthread_create(&hasher->thread, NULL, hash_file, hasher) == 0;
}

struct td_error *td_hasher_end(struct td_hasher *hasher, struct td_digest *ret)
{
	announce(hasher, hasher->size, true);
	if (hasher->has_thread)
		pthread_join(hasher->thread, NULL);
	else
		hash_file(hasher);
	hasher->has_thread = false;
	*ret = td_hash_finish(hasher->hash);
	return TD_TAKE(hasher->error);
}

void td_hasher_deinit(struct td_hasher *hasher)
{
	if (hasher->has_thread) {
		announce(hasher, 0, true);
		pthread_join(hasher->thread, NULL);
	}
	td_error_free(hasher->error);
	td_hash_free(hasher->hash);
	free(hasher->buffer);
	*hasher = (struct td_hasher){ 0 };
}
