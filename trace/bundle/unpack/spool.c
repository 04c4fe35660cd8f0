#include "trace/bundle/unpack/spool.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/number.h"
#include "trace/bundle/listing.h"

#define INCOMING "incoming"
#define MAX_NAMES_BYTES (64 << 20) // all names are held in memory
#define ALLOWANCE_BYTES (4 << 20)
#define ALLOWANCE_PER_NAME_BYTES 4096

struct td_spool td_spool_init(int folder_fd, struct td_spool_limits limits)
{
	return (struct td_spool){ .folder_fd = folder_fd, .limits = limits, .fd = -1 };
}

void td_spool_deinit(struct td_spool *spool)
{
	td_hasher_deinit(&spool->hasher);
	td_closep(&spool->fd);
}

static struct td_error *too_many_bytes(const struct td_spool *spool)
{
	return td_error_new(
		TD_TOO_LARGE,
		"the upload unpacks to more than %s, the limit that --max-unpacked (or else --max-upload) sets",
		td_format_size(spool->limits.max_bytes).text);
}

static struct td_error *check_room(const struct td_spool *spool, uint64_t size)
{
	return size > spool->limits.max_bytes - spool->total_bytes ? too_many_bytes(spool) : NULL;
}

struct td_error *td_spool_count_folder(struct td_spool *spool, size_t length, size_t file_count)
{
	spool->name_bytes += (uint64_t)length * file_count;
	if (spool->name_bytes > MAX_NAMES_BYTES)
		return td_error_new(TD_TOO_LARGE, "the paths in the upload add up to more than %s",
				    td_format_size(MAX_NAMES_BYTES).text);
	return NULL;
}

struct td_error *td_spool_count(struct td_spool *spool, const char *name, const char *target)
{
	if (++spool->name_count > spool->limits.max_files)
		return td_error_new(TD_TOO_LARGE,
				    "the upload holds more than %" PRIu64
				    " files and folders, the limit that --max-files sets",
				    spool->limits.max_files);
	size_t name_length = strlen(name), target_length = target ? strlen(target) : 0;
	if (TD_MAX(name_length, target_length) > TD_MAX_PATH_BYTES)
		return td_error_new(TD_TOO_LARGE, "a path in the upload is longer than %d bytes",
				    TD_MAX_PATH_BYTES);
	return td_spool_count_folder(spool, name_length + target_length, 1);
}

struct td_error *td_spool_check_container(const struct td_spool *spool, uint64_t size)
{
	uint64_t allowance = ALLOWANCE_BYTES + spool->name_count * ALLOWANCE_PER_NAME_BYTES;
	return size > allowance && size - allowance > spool->limits.max_bytes ?
		       too_many_bytes(spool) :
		       NULL;
}

static struct td_error *create(const struct td_spool *spool, int *ret_fd)
{
	*ret_fd = openat(spool->folder_fd, INCOMING, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
	return *ret_fd < 0 ? td_error_os("cannot create a file for the upload") : NULL;
}

struct td_error *td_spool_begin(struct td_spool *spool, uint64_t declared_size)
{
	TD_TRY(check_room(spool, declared_size));
	spool->size = 0;
	spool->skips_hash = false;
	TD_TRY(create(spool, &spool->fd));
	return td_hasher_begin(&spool->hasher, spool->fd);
}

struct td_error *td_spool_write(struct td_spool *spool, struct td_bytes bytes)
{
	TD_TRY(check_room(spool, bytes.size));
	if (!spool->size && spool->is_transient)
		spool->skips_hash = spool->is_transient(bytes);
	TD_TRY(td_error_wrap(td_write_all(spool->fd, bytes.data, bytes.size),
			     "cannot store the upload"));
	spool->total_bytes += bytes.size;
	spool->size += bytes.size;
	if (!spool->skips_hash)
		td_hasher_advance(&spool->hasher, spool->size);
	return NULL;
}

struct td_error *td_spool_pad(struct td_spool *spool, uint64_t size)
{
	static const uint8_t zeros[32 << 10];
	if (size > spool->size)
		TD_TRY(check_room(spool, size - spool->size));
	while (spool->size < size) {
		struct td_bytes piece = { zeros, TD_MIN(sizeof(zeros), size - spool->size) };
		TD_TRY(td_spool_write(spool, piece));
	}
	return NULL;
}

struct td_error *td_spool_end(struct td_spool *spool, struct td_spooled *ret)
{
	ret->size = spool->size;
	TD_TRY(td_hasher_end(&spool->hasher, &ret->digest));
	if (spool->skips_hash)
		snprintf(ret->digest.hex, sizeof(ret->digest.hex), TD_TRANSIENT_PREFIX "%" PRIu64,
			 spool->transient_count++);
	if (close(td_take_fd(&spool->fd)) < 0 ||
	    renameat(spool->folder_fd, INCOMING, spool->folder_fd, ret->digest.hex) < 0)
		return td_error_os("cannot store the upload");
	return NULL;
}

struct td_error *td_spool_store(struct td_spool *spool, struct td_feed *feed,
				struct td_spooled *ret)
{
	TD_TRY(td_spool_begin(spool, 0));
	for (;;) {
		struct td_bytes bytes;
		TD_TRY(feed->peek(feed, 1, &bytes));
		if (!bytes.size)
			return td_spool_end(spool, ret);
		TD_TRY(td_spool_write(spool, bytes));
		feed->skip(feed, bytes.size);
	}
}

struct td_error *td_spool_open_scratch(struct td_spool *spool, int *ret_fd)
{
	TD_AUTO_CLOSE int fd = -1;
	TD_TRY(create(spool, &fd));
	if (unlinkat(spool->folder_fd, INCOMING, 0) < 0)
		return td_error_os("cannot store the upload");
	*ret_fd = td_take_fd(&fd);
	return NULL;
}

struct td_error *td_spool_set_aside(struct td_spool *spool, struct td_feed *feed, int *ret_fd)
{
	TD_AUTO_CLOSE int fd = -1;
	TD_TRY(td_spool_open_scratch(spool, &fd));
	struct td_bytes bytes;
	uint64_t size = 0;
	do {
		TD_TRY(feed->peek(feed, 1, &bytes));
		size += bytes.size;
		TD_TRY(td_spool_check_container(spool, size));
		TD_TRY(td_error_wrap(td_write_all(fd, bytes.data, bytes.size),
				     "cannot store the upload"));
		feed->skip(feed, bytes.size);
	} while (bytes.size);
	*ret_fd = td_take_fd(&fd);
	return NULL;
}
