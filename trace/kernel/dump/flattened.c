// `makedumpfile -F` writes to a pipe, so it sends each piece of a dump with the offset where it
// goes.
#include <endian.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/text.h"
#include "trace/kernel/dump/internal.h"

#define SIGNATURE "makedumpfile"
#define HEADER_BYTES 4096
#define END_MARK UINT64_MAX
// Holes take no room, and makedumpfile leaves few.
#define MAX_HOLE_BYTES (UINT64_C(64) << 30)

bool td_dump_is_flattened(struct td_bytes start)
{
	return start.size >= sizeof(SIGNATURE) && !memcmp(start.data, SIGNATURE, sizeof(SIGNATURE));
}

static struct td_error *make_nameless_file(int *ret_fd)
{
	TD_AUTO_FREE char *path = NULL;
	TD_TRY_ALLOC(path, td_format("%s/vmcore-XXXXXX", getenv("TMPDIR") ?: "/tmp"));
	*ret_fd = mkstemp(path);
	if (*ret_fd < 0 || unlink(path) < 0)
		return td_error_os("cannot make a file to rearrange the flattened dump in");
	return NULL;
}

static struct td_error *copy(int from_fd, uint64_t from, int to_fd, uint64_t to, uint64_t size)
{
	uint8_t buffer[64 << 10];
	if (lseek(to_fd, (off_t)to, SEEK_SET) < 0)
		return td_error_os("cannot rearrange the flattened dump");
	for (uint64_t done = 0; done < size;) {
		ssize_t got = pread(from_fd, buffer, TD_MIN(sizeof(buffer), size - done),
				    (off_t)(from + done));
		if (got <= 0)
			return td_error_os("cannot read the dump");
		TD_TRY(td_write_all(to_fd, buffer, (size_t)got));
		done += (uint64_t)got;
	}
	return NULL;
}

struct td_error *td_dump_rearrange(int fd, int *ret_fd)
{
	struct stat status;
	if (fstat(fd, &status) < 0)
		return td_error_os("cannot read the dump");
	uint64_t end = (uint64_t)status.st_size;
	TD_AUTO_CLOSE int out_fd = -1;
	TD_TRY(make_nameless_file(&out_fd));
	for (uint64_t at = HEADER_BYTES;;) {
		uint64_t piece[2];
		if (pread(fd, piece, sizeof(piece), (off_t)at) != sizeof(piece))
			break;
		uint64_t offset = be64toh(piece[0]);
		if (offset == END_MARK)
			break;
		if (offset > end + MAX_HOLE_BYTES)
			return td_error_new(TD_INVALID, "the flattened dump is damaged at byte %zu",
					    (size_t)at);
		at += sizeof(piece);
		uint64_t size = TD_MIN(be64toh(piece[1]), end - at);
		TD_TRY(copy(fd, at, out_fd, offset, size));
		at += size;
	}
	*ret_fd = td_take_fd(&out_fd);
	return NULL;
}
