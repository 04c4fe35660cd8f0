// Preloaded into a daemon and its workers, this makes one change to a file or a folder go wrong.
// They all share the plan in the file PLAN, which is mapped before any sandbox closes.
//
// A sync that is let pass does nothing: the death of a process cannot tell, and tests are quicker.
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

static struct {
	_Atomic int32_t countdown; // the call that takes it from 1 to 0 goes wrong
	int32_t error;		   // an errno value, or 0 to kill the caller
	int32_t call;		   // is set to the first letter of its kind
	int32_t pid;		   // and this to its process
} * plan;
static int32_t own_pid;
static _Thread_local int run, run_fd;

__attribute__((constructor)) static void map_plan(void)
{
	int fd = open(PLAN, O_RDWR);
	plan = mmap(NULL, sizeof(*plan), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	close(fd);
	own_pid = getpid();
}

static bool fails(char call)
{
	if (!plan || plan->countdown-- != 1)
		return false;
	plan->pid = own_pid;
	plan->call = call;
	if (!plan->error)
		raise(SIGKILL);
	errno = plan->error;
	return true;
}

static bool is_data_file(int fd)
{
	struct stat st;
	return fd > STDERR_FILENO && fstat(fd, &st) == 0 && S_ISREG(st.st_mode);
}

// SQLite writes a commit as a run of pages, which are all alike. Of those, one in SAMPLE counts.
static bool counts(int fd)
{
	run = fd == run_fd ? run + 1 : 0;
	run_fd = fd;
	return run % SAMPLE == 0 && is_data_file(fd);
}

ssize_t write(int fd, const void *data, size_t size)
{
	return is_data_file(fd) && fails('w') ? -1 : syscall(SYS_write, fd, data, size);
}

ssize_t pwrite64(int fd, const void *data, size_t size, off_t at)
{
	return counts(fd) && fails('w') ? -1 : syscall(SYS_pwrite64, fd, data, size, at);
}

ssize_t pwrite(int fd, const void *data, size_t size, off_t at)
{
	return pwrite64(fd, data, size, at);
}

int ftruncate64(int fd, off_t size)
{
	return fails('t') ? -1 : (int)syscall(SYS_ftruncate, fd, size);
}

int fallocate(int fd, int mode, off_t at, off_t size)
{
	return fails('t') ? -1 : (int)syscall(SYS_fallocate, fd, mode, at, size);
}

int fsync(int fd)
{
	(void)fd;
	run_fd = -1;
	return fails('s') ? -1 : 0;
}

int fdatasync(int fd)
{
	return fsync(fd);
}

int renameat(int from_fd, const char *from, int to_fd, const char *to)
{
	return fails('r') ? -1 : (int)syscall(SYS_renameat, from_fd, from, to_fd, to);
}

int unlinkat(int dir_fd, const char *name, int flags)
{
	return fails('u') ? -1 : (int)syscall(SYS_unlinkat, dir_fd, name, flags);
}

int unlink(const char *path)
{
	return unlinkat(AT_FDCWD, path, 0);
}

int linkat(int from_fd, const char *from, int to_fd, const char *to, int flags)
{
	return fails('l') ? -1 : (int)syscall(SYS_linkat, from_fd, from, to_fd, to, flags);
}

// A start makes sure of hundreds of folders that are there already.
int mkdirat(int dir_fd, const char *name, mode_t mode)
{
	struct stat st;
	bool is_new = fstatat(dir_fd, name, &st, AT_SYMLINK_NOFOLLOW) < 0;
	return is_new && fails('m') ? -1 : (int)syscall(SYS_mkdirat, dir_fd, name, mode);
}
