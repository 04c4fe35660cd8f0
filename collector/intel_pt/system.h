// All that the intel-pt backend asks of the kernel, so that tests can stand in for it.
#pragma once

#include <linux/perf_event.h>
#include <stdbool.h>
#include <sys/types.h>

#include "base/writer.h"

// Each call is its system call, and fails as that does, with errno. An event's descriptor is a
// true one, fit for epoll.
struct td_pt_system {
	const char *sys_root, *proc_root;
	int (*open_event)(const struct perf_event_attr *attr, pid_t tid, int cpu);
	int (*ioctl)(int fd, unsigned long request, long argument);
	ssize_t (*read)(int fd, void *data, size_t size);
	void *(*mmap)(size_t size, int protection, int fd, off_t offset); // always shared
	int (*munmap)(void *address, size_t size);
	int (*close)(int fd);
};

extern const struct td_pt_system td_pt_linux;

// The text of a file of sysfs or procfs, without its last newline, for the caller to free. NULL if
// it cannot be read, which for these files means that the feature or the task is not there.
TD_MUST_USE TD_PRINTF(1) char *td_pt_read_text(const char *path_format, ...);

// The setting kernel.perf_event_paranoid, or the kernel's own default if it cannot be read.
int64_t td_pt_paranoia(const struct td_pt_system *system);

// Reads two decimal numbers, as in "24-27", and overwrites the separator. One number is both.
bool td_pt_parse_pair(char *text, char separator, uint64_t *ret_first, uint64_t *ret_second);
