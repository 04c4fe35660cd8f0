// Preloaded into a daemon, this makes one of its syncs or renames fail.
//
// The file that FAULT_FILE names holds a letter for each call to come, the next one last: '.' lets
// it pass, 'f' reports a full disk, and 'k' kills the process.
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdbool.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/syscall.h>
#include <unistd.h>

static bool fails(void)
{
	int fd = open(getenv("FAULT_FILE") ?: "", O_RDWR | O_CLOEXEC);
	if (fd < 0)
		return false;
	flock(fd, LOCK_EX);
	char letter = '.';
	off_t last = lseek(fd, -1, SEEK_END);
	if (last >= 0 && (read(fd, &letter, 1) != 1 || ftruncate(fd, last) < 0))
		abort();
	close(fd);
	if (letter == 'k')
		raise(SIGKILL);
	if (letter == 'f')
		errno = ENOSPC;
	return letter == 'f';
}

int fsync(int fd)
{
	return fails() ? -1 : (int)syscall(SYS_fsync, fd);
}

int fdatasync(int fd)
{
	return fails() ? -1 : (int)syscall(SYS_fdatasync, fd);
}

int renameat(int from_fd, const char *from, int to_fd, const char *to)
{
	return fails() ? -1 : (int)syscall(SYS_renameat, from_fd, from, to_fd, to);
}
