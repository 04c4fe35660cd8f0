#include "collector/intel_pt/system.h"

#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/number.h"

static int open_event(const struct perf_event_attr *attr, pid_t tid, int cpu)
{
	return (int)syscall(SYS_perf_event_open, attr, tid, cpu, -1, PERF_FLAG_FD_CLOEXEC);
}

static int control(int fd, unsigned long request, long argument)
{
	return ioctl(fd, request, argument);
}

static void *map_shared(size_t size, int protection, int fd, off_t offset)
{
	return mmap(NULL, size, protection, MAP_SHARED, fd, offset);
}

const struct td_pt_system td_pt_linux = {
	.sys_root = "/sys",
	.proc_root = "/proc",
	.open_event = open_event,
	.ioctl = control,
	.read = read,
	.mmap = map_shared,
	.munmap = munmap,
	.close = close,
};

char *td_pt_read_text(const char *path_format, ...)
{
	char path[PATH_MAX];
	va_list args;
	va_start(args, path_format);
	vsnprintf(path, sizeof(path), path_format, args);
	va_end(args);

	FILE *file = fopen(path, "re");
	if (!file)
		return NULL;
	TD_AUTO_FREE char *text = NULL;
	size_t capacity = 0;
	ssize_t length = getdelim(&text, &capacity, '\0', file);
	fclose(file);
	if (length <= 0)
		return NULL;
	if (text[length - 1] == '\n')
		text[length - 1] = '\0';
	return TD_TAKE(text);
}

int64_t td_pt_paranoia(const struct td_pt_system *system)
{
	TD_AUTO_FREE char *text =
		td_pt_read_text("%s/sys/kernel/perf_event_paranoid", system->proc_root);
	int64_t level;
	return text && td_parse_i64(text, &level) ? level : 2;
}

bool td_pt_parse_pair(char *text, char separator, uint64_t *ret_first, uint64_t *ret_second)
{
	char *second = strchr(text, separator);
	if (second)
		*second++ = '\0';
	return td_parse_u64(text, 10, ret_first) && td_parse_u64(second ?: text, 10, ret_second);
}
