#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/packed.h"
#include "store/blobs/blobs.h"

struct td_error *td_blob_measure(int fd, struct td_blob *ret)
{
	TD_CLEANUP(td_hash_freep) struct td_hash *hash = NULL;
	TD_TRY(td_hash_new(&hash));
	uint64_t total = 0;
	char buffer[64 << 10];
	for (size_t size = sizeof(buffer); size == sizeof(buffer); total += size) {
		TD_TRY(td_read_all(fd, buffer, sizeof(buffer), &size));
		td_hash_update(hash, buffer, size);
	}
	*ret = (struct td_blob){ td_hash_finish(hash), total };
	return NULL;
}

static struct td_error *add_to_hash(void *hash, const void *data, size_t size)
{
	td_hash_update(hash, data, size);
	return NULL;
}

struct td_error *td_blob_measure_stored(int fd, const struct td_digest *name, struct td_blob *ret)
{
	TD_AUTO_UNPACKER struct td_unpacker unpacker = { 0 };
	TD_TRY(td_unpacker_init_file(&unpacker, &fd, name));
	TD_CLEANUP(td_hash_freep) struct td_hash *hash = NULL;
	TD_TRY(td_hash_new(&hash));
	TD_TRY(td_unpacker_drain(&unpacker, add_to_hash, hash));
	*ret = (struct td_blob){ td_hash_finish(hash), unpacker.size };
	return NULL;
}

static struct td_error *copy_file(int fd, int copy_fd)
{
	char buffer[64 << 10];
	for (size_t size = sizeof(buffer); size == sizeof(buffer);) {
		TD_TRY(td_read_all(fd, buffer, sizeof(buffer), &size));
		TD_TRY(td_write_all(copy_fd, buffer, size));
	}
	return NULL;
}

struct td_error *td_blob_verify(struct td_blobs *blobs, const struct td_blob *blob, int copy_fd)
{
	const char *name = blob->digest.hex;
	TD_AUTO_CLOSE int fd = -1;
	TD_TRY(blobs->open(blobs, &blob->digest, &fd));
	struct td_blob found = { 0 };
	struct td_error *err = td_blob_measure_stored(fd, &blob->digest, &found);
	if (err && err->code == TD_INTERNAL)
		err->code = TD_INVALID;
	TD_TRY(err);
	if (found.size_bytes != blob->size_bytes)
		return td_error_new(TD_INVALID, "the blob %s has %" PRIu64 " bytes, not %" PRIu64,
				    name, found.size_bytes, blob->size_bytes);
	if (strcmp(found.digest.hex, name) != 0)
		return td_error_new(TD_INVALID, "the blob %s does not match its hash", name);
	return copy_fd < 0 ? NULL : copy_file(fd, copy_fd);
}

struct td_error *td_blob_link(struct td_blobs *blobs, const struct td_blob *blob, int folder_fd)
{
	TD_TRY(td_blob_verify(blobs, blob, -1));
	TD_AUTO_CLOSE int fd = -1;
	TD_TRY(blobs->open(blobs, &blob->digest, &fd));
	char path[32];
	snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
	if (linkat(AT_FDCWD, path, folder_fd, blob->digest.hex, AT_SYMLINK_FOLLOW) < 0)
		return td_error_os(
			"a hard link needs both folders on one file system: cannot link");
	return NULL;
}
