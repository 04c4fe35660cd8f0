// The stream that `makedumpfile -F` writes.
#include <endian.h>
#include <sys/stat.h>

#include "tests/fuzz/fuzz.h"
#include "trace/kernel/dump/internal.h"

struct td_error *fuzz_seed(uint64_t number, struct td_writer *out)
{
	static const char header[4096] = "makedumpfile";
	td_write(out, header, sizeof(header));
	for (uint64_t i = number; i; i--) {
		td_write(out, (uint64_t[]){ htobe64(100 * i), htobe64(i) }, 2 * sizeof(uint64_t));
		td_write(out, header, i);
	}
	td_write(out, (uint64_t[]){ UINT64_MAX, UINT64_MAX }, 2 * sizeof(uint64_t));
	return NULL;
}

struct td_error *fuzz_one(struct td_bytes input)
{
	td_dump_recognise(input);
	TD_AUTO_CLOSE int fd = -1, rearranged_fd = -1;
	TD_TRY(fuzz_file(input, &fd));
	TD_TRY(td_dump_rearrange(fd, &rearranged_fd));
	struct stat status;
	FUZZ_CHECK(fstat(rearranged_fd, &status) == 0 && status.st_nlink == 0);
	return NULL;
}
