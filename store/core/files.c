#include "store/core/files.h"

#include <sys/stat.h>

#include "base/log.h"
#include "store/catalog/garbage.h"
#include "store/core/damage.h"

static struct td_error *parse_key(const char *key, struct td_digest *ret)
{
	if (!td_digest_parse(key, ret))
		return td_error_new(TD_INTERNAL, "a worker asked for a file that is no blob");
	return NULL;
}

static struct td_error *open_sound(void *store, const char *key, int *ret_fd)
{
	struct td_digest digest;
	TD_TRY(parse_key(key, &digest));
	return td_store_open_sound(store, &digest, ret_fd);
}

// A query reads a few pages of a file, and cannot wait for the hash of all of it.
static struct td_error *open_for_query(void *context, const char *key, int *ret_fd)
{
	struct td_store *store = context;
	struct td_digest digest;
	TD_TRY(parse_key(key, &digest));
	struct td_error *err = store->blobs->open(store->blobs, &digest, ret_fd);
	// The catalog names it, so its absence is no mistake of the client's.
	if (err && err->code == TD_NOT_FOUND)
		err->code = TD_INTERNAL;
	return err;
}

struct td_caller td_store_caller(struct td_store *store, enum td_work work, int client_fd)
{
	return (struct td_caller){ store->pools[work],
				   { work == TD_WORK_QUERY ? open_for_query : open_sound, store },
				   client_fd };
}

struct td_error *td_store_open_blob(struct td_store *store, const struct td_digest *digest,
				    struct td_stored_file *ret)
{
	TD_AUTO_CLOSE int fd = -1;
	TD_TRY(td_store_open_sound(store, digest, &fd));
	struct stat st;
	if (fstat(fd, &st) < 0)
		return td_error_os("cannot read the blob %s", digest->hex);
	*ret = (struct td_stored_file){ td_take_fd(&fd), (uint64_t)st.st_size, *digest };
	return NULL;
}

void td_store_collect(struct td_store *store)
{
	td_log_failure("cannot free unused blobs", td_catalog_collect(store->db, store->blobs));
}
