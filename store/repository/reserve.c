#include "store/repository/reserve.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/log.h"
#include "store/repository/layout.h"

// More than SQLite's log grows to between checkpoints.
#define RESERVE_BYTES (8 << 20)
// Another writer may fill the reserve again before its room has been used.
#define MAX_RETRIES 3

static bool is_file(int folder_fd)
{
	struct stat st;
	return fstatat(folder_fd, TD_RESERVE_NAME, &st, AT_SYMLINK_NOFOLLOW) == 0 &&
	       S_ISREG(st.st_mode);
}

void td_reserve_fill(int folder_fd)
{
	TD_AUTO_CLOSE int fd =
		openat(folder_fd, TD_RESERVE_NAME, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
	// To the last block, or each use would halve it.
	off_t size = 0;
	for (off_t step = RESERVE_BYTES; fd >= 0 && size < RESERVE_BYTES && step >= 4096; step /= 2)
		if (fallocate(fd, 0, size, step) == 0)
			size += step;
}

bool td_reserve_release(int folder_fd)
{
	if (!is_file(folder_fd))
		return false;
	if (unlinkat(folder_fd, TD_RESERVE_NAME, 0) < 0 && is_file(folder_fd))
		td_log_failure("cannot release the reserve", td_error_os("cannot remove it"));
	return true;
}

struct td_error *td_reserve_run(int folder_fd, struct td_error *(*write)(void *context),
				void *context)
{
	struct td_error *err = write(context);
	bool was_released = false;
	for (int retries = 0; err && err->code == TD_NO_SPACE && retries < MAX_RETRIES; retries++) {
		td_error_free(err);
		was_released |= td_reserve_release(folder_fd);
		err = write(context);
	}
	if (was_released)
		td_reserve_fill(folder_fd);
	return err;
}
