#include "store/core/files.h"

#include "base/log.h"
#include "base/packed.h"
#include "store/catalog/garbage.h"
#include "store/core/damage.h"

static struct td_error *parse_key(const char *key, struct td_digest *ret)
{
	if (!td_digest_parse(key, ret))
		return td_error_new(TD_INTERNAL, "a worker asked for a file that is no blob");
	return NULL;
}

// The catalog names the blob, so its absence is no mistake of the client's.
static struct td_error *blame_store(struct td_error *err)
{
	if (err && err->code == TD_NOT_FOUND)
		err->code = TD_INTERNAL;
	return err;
}

// A query reads a few pages of a file, and cannot wait for the hash of all of it.
static struct td_error *open_unchecked_stored(void *store, const char *key, int *ret_fd,
					      uint64_t *ret_far_bytes)
{
	struct td_blobs *blobs = ((struct td_store *)store)->blobs;
	struct td_digest digest;
	TD_TRY(parse_key(key, &digest));
	return blame_store(ret_far_bytes && blobs->open_near ?
				   blobs->open_near(blobs, &digest, ret_fd, ret_far_bytes) :
				   blobs->open(blobs, &digest, ret_fd));
}

// A reader that would leave a file far away wants only parts of it. Those of a packed file have
// checksums of their own.
static struct td_error *open_sound_stored(void *store, const char *key, int *ret_fd,
					  uint64_t *ret_far_bytes)
{
	struct td_digest digest;
	TD_TRY(parse_key(key, &digest));
	if (ret_far_bytes) {
		TD_AUTO_CLOSE int fd = -1;
		TD_AUTO_UNPACKER struct td_unpacker unpacker = { 0 };
		TD_TRY(open_unchecked_stored(store, key, &fd, ret_far_bytes));
		if (fd >= 0)
			TD_TRY(td_unpacker_init_file(&unpacker, &fd, &digest));
		if (fd < 0 || unpacker.is_packed) {
			*ret_fd = td_take_fd(&fd);
			return NULL;
		}
	}
	return td_store_open_sound(store, &digest, ret_fd);
}

static struct td_error *read_far(void *store, const char *key, uint64_t offset, void *data,
				 size_t size)
{
	struct td_blobs *blobs = ((struct td_store *)store)->blobs;
	struct td_digest digest;
	TD_TRY(parse_key(key, &digest));
	if (!blobs->read_far)
		return td_error_new(TD_INTERNAL, "a worker asked for part of a local file");
	return blame_store(blobs->read_far(blobs, &digest, offset, data, size));
}

static struct td_error *open_plain(struct td_store *store, const char *key, bool checks,
				   int *ret_fd)
{
	struct td_digest digest;
	TD_TRY(parse_key(key, &digest));
	TD_AUTO_CLOSE int fd = -1;
	TD_TRY((checks ? open_sound_stored : open_unchecked_stored)(store, key, &fd, NULL));
	return td_copies_open(store->copies, &digest, fd, ret_fd);
}

static struct td_error *open_sound(void *store, const char *key, int *ret_fd)
{
	return open_plain(store, key, true, ret_fd);
}

static struct td_error *open_unchecked(void *store, const char *key, int *ret_fd)
{
	return open_plain(store, key, false, ret_fd);
}

static struct td_error *find_atlas(struct td_store *store, const char *key, const char *debug_key,
				   bool counts, int *ret_fd)
{
	struct td_module_key module = { 0 };
	TD_TRY(parse_key(key, &module.file));
	if (*debug_key)
		TD_TRY(parse_key(debug_key, &module.debug_file));
	return td_atlases_open(store->atlases, &module, counts, ret_fd);
}

static struct td_error *open_atlas(void *store, const char *key, const char *debug_key, int *ret_fd)
{
	return find_atlas(store, key, debug_key, false, ret_fd);
}

struct td_error *td_store_want_atlas(void *store, const char *key, const char *debug_key,
				     int *ret_fd)
{
	return find_atlas(store, key, debug_key, true, ret_fd);
}

struct td_caller td_store_caller(struct td_store *store, enum td_work work, int client_fd)
{
	const struct td_files sound = { open_sound, store, open_sound_stored, read_far,
					open_atlas };
	const struct td_files unchecked = { open_unchecked, store, open_unchecked_stored, read_far,
					    open_atlas };
	return (struct td_caller){ store->pools[work], work == TD_WORK_QUERY ? unchecked : sound,
				   client_fd };
}

struct td_error *td_store_open_blob(struct td_store *store, const struct td_digest *digest,
				    struct td_stored_file *ret)
{
	TD_AUTO_CLOSE int fd = -1;
	TD_TRY(td_store_open_sound(store, digest, &fd));
	TD_AUTO_UNPACKER struct td_unpacker unpacker = { 0 };
	TD_TRY(td_unpacker_init_file(&unpacker, &fd, digest));
	*ret = (struct td_stored_file){ td_take_fd(&fd), unpacker.size, *digest };
	return NULL;
}

void td_store_collect(struct td_store *store)
{
	td_log_failure("cannot free unused blobs", td_catalog_collect(store->db, store->blobs));
	td_copies_sweep(store->copies);
}
