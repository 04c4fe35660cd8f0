#include "store/reserve.h"

#include <fcntl.h>

#include "base/log.h"
#include "store/disk.h"

#define RESERVE "reserve"
// More than SQLite's log grows to between checkpoints.
#define RESERVE_BYTES (8 << 20)

void td_reserve_fill(int folder_fd)
{
	TD_AUTO_CLOSE int fd = openat(folder_fd, RESERVE, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
	for (off_t size = RESERVE_BYTES; fd >= 0 && size >= 4096; size /= 2)
		if (fallocate(fd, 0, 0, size) == 0)
			break;
}

void td_reserve_release(int folder_fd)
{
	td_log_failure("cannot release the reserve", td_disk_remove(folder_fd, RESERVE));
}
