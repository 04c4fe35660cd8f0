// Preloaded into tracedepot, it shows an intel_pt device and opens a software event in its place.
// There are no packets, but permissions, locked memory, descriptors and records are real.
//
// SOFTWARE_PT names the folder that stands for the device.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <linux/perf_event.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#define DEVICE "/sys/bus/event_source/devices/intel_pt/"
#define PAGE 4096
#define NEXT(name) ((__typeof__(&name))dlsym(RTLD_NEXT, #name))

static char *aux_rings[8192];

__attribute__((constructor)) static void spare_the_command(void)
{
	unsetenv("LD_PRELOAD");
}

FILE *fopen(const char *path, const char *mode)
{
	char other[4096];
	if (strncmp(path, DEVICE, strlen(DEVICE)) != 0)
		return NEXT(fopen)(path, mode);
	snprintf(other, sizeof(other), "%s/%s", getenv("SOFTWARE_PT"), path + strlen(DEVICE));
	return NEXT(fopen)(other, mode);
}

long syscall(long number, ...)
{
	long words[6];
	va_list args;
	va_start(args, number);
	for (int i = 0; i < 6; i++)
		words[i] = va_arg(args, long);
	va_end(args);
	struct perf_event_attr attr;
	if (number == SYS_perf_event_open) {
		attr = *(struct perf_event_attr *)words[0];
		attr.type = PERF_TYPE_SOFTWARE;
		attr.config = PERF_COUNT_SW_DUMMY;
		words[0] = (long)&attr;
	}
	return NEXT(syscall)(number, words[0], words[1], words[2], words[3], words[4], words[5]);
}

static int is_event(int fd)
{
	char path[32], target[32] = "";
	snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
	return readlink(path, target, sizeof(target) - 1) > 0 && strstr(target, "[perf_event]");
}

// A software event has no AUX ring. The data ring of another locks as much memory.
static void *map_aux(size_t size)
{
	struct perf_event_attr attr = { .size = sizeof(attr), .disabled = 1, .exclude_kernel = 1 };
	int fd = (int)syscall(SYS_perf_event_open, &attr, 0, -1, -1, 0);
	char *ring = NEXT(mmap)(NULL, PAGE + size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	int cause = fd < 0 ? EMFILE : errno;
	close(fd);
	errno = cause;
	if (ring == MAP_FAILED)
		return ring;
	char **slot = aux_rings;
	while (*slot)
		slot++;
	return *slot = ring + PAGE;
}

void *mmap(void *address, size_t size, int protection, int flags, int fd, off_t offset)
{
	if (fd < 0 || !is_event(fd))
		return NEXT(mmap)(address, size, protection, flags, fd, offset);
	if (offset)
		return map_aux(size);
	// A virtual machine seldom has a conversion of its TSC.
	struct perf_event_mmap_page *page = NEXT(mmap)(address, size, protection, flags, fd, 0);
	if (page != MAP_FAILED && !page->cap_user_time_zero) {
		page->cap_user_time_zero = 1;
		page->time_mult = 1;
	}
	return page;
}

int munmap(void *address, size_t size)
{
	for (size_t i = 0; i < sizeof(aux_rings) / sizeof(*aux_rings); i++) {
		if (aux_rings[i] == address) {
			aux_rings[i] = NULL;
			return NEXT(munmap)((char *)address - PAGE, PAGE + size);
		}
	}
	return NEXT(munmap)(address, size);
}
