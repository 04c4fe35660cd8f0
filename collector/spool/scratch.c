#include "collector/spool/scratch.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"

#define EXTENT_BYTES ((uint64_t)TD_MAX_PIECE_BYTES)
#define BYTES_LEFT_TO_OTHERS (UINT64_C(512) << 20)

void td_scratch_file_deinit(struct td_scratch_file *file)
{
	if (file->is_open)
		close(file->fd);
	td_vec_free(&file->piece_counts);
}

bool td_file_may_grow(int fd, uint64_t size, uint64_t spare)
{
	struct rlimit limit;
	struct statvfs disk;
	return !getrlimit(RLIMIT_FSIZE, &limit) && size <= limit.rlim_cur && !fstatvfs(fd, &disk) &&
	       disk.f_bavail * disk.f_frsize >= spare + BYTES_LEFT_TO_OTHERS;
}

int td_unnamed_file(void)
{
	TD_AUTO_FREE char *path = td_format("%s/tracedepot-XXXXXX", td_temporary_folder());
	int fd = path ? mkostemp(path, O_CLOEXEC) : -1;
	if (fd >= 0)
		unlink(path);
	return fd;
}

static bool open_file(struct td_scratch_file *file)
{
	file->fd = td_unnamed_file();
	file->is_open = file->fd >= 0;
	return file->is_open;
}

static bool take_extent(struct td_scratch_file *file)
{
	size_t extent = 0, count = file->piece_counts.count;
	while (extent < count && file->piece_counts.items[extent])
		extent++;
	if (extent == count) {
		if (!td_file_may_grow(file->fd, (count + 1) * EXTENT_BYTES, 0))
			return false;
		TD_CLEANUP(td_error_freep)
		struct td_error *err = td_vec_push(&file->piece_counts, 0);
		if (err)
			return false;
	}
	file->extent = extent;
	file->filled_bytes = 0;
	return true;
}

bool td_scratch_file_put(struct td_scratch_file *file, const void *data, uint32_t size,
			 uint64_t *ret_offset)
{
	if (!file->is_open && !open_file(file))
		return false;
	if ((!file->piece_counts.count || size > EXTENT_BYTES - file->filled_bytes) &&
	    !take_extent(file))
		return false;
	uint64_t offset = file->extent * EXTENT_BYTES + file->filled_bytes;
	if (pwrite(file->fd, data, size, (off_t)offset) != size)
		return false;
	file->piece_counts.items[file->extent]++;
	file->filled_bytes += size;
	*ret_offset = offset;
	return true;
}

void td_scratch_file_drop(struct td_scratch_file *file, uint64_t offset)
{
	file->piece_counts.items[offset / EXTENT_BYTES]--;
}
