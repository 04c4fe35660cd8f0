// The kernel would lock the run-time's gigabytes too, or refuse because of them. So the program's
// mappings are locked one by one.
#include <fcntl.h>
#include <sys/mman.h>

#include "collector/translator/runtime/ring.h"
#include "collector/translator/runtime/syscalls/syscalls.h"

static long lock_mapping(uint64_t start, uint64_t end, uint64_t flags)
{
	if (start >> 47 || start == (uintptr_t)td_recorder ||
	    (start >= TD_HOT_START && start < TD_RUNTIME_END))
		return 0;
	// Only the first fails for the limit alone. The second also does for pages without access.
	long result = td_sys(SYS_mlock2, start, end - start, MLOCK_ONFAULT);
	if (!result && !(flags & MCL_ONFAULT))
		td_sys(SYS_mlock, start, end - start);
	return result;
}

// Each line of `fd` begins with two hexadecimal addresses.
static long lock_listed(long fd, uint64_t flags)
{
	char text[TD_PAGE];
	uint64_t bounds[2] = { 0 };
	size_t field = 0;
	for (long size; (size = td_sys(SYS_read, fd, text, sizeof(text))) > 0;) {
		for (const char *at = text; at < text + size; at++) {
			if (*at == '\n') {
				long result = lock_mapping(bounds[0], bounds[1], flags);
				if (result)
					return result;
				field = bounds[0] = bounds[1] = 0;
			} else if (*at == '-' || *at == ' ') {
				field++;
			} else if (field < TD_COUNT(bounds)) {
				bounds[field] = bounds[field] << 4 |
						(uint64_t)(*at <= '9' ? *at - '0' : *at - 'a' + 10);
			}
		}
	}
	return 0;
}

long td_mlockall(struct td_guest_thread *thread, struct td_system_call *call)
{
	uint64_t flags = (uint32_t)call->arguments[0];
	if (!(flags & MCL_CURRENT) || flags & ~(uint64_t)(MCL_CURRENT | MCL_FUTURE | MCL_ONFAULT))
		return td_pass(thread, call);
	// The program's filters see this call, and it fails as that would without any right to
	// lock.
	call->arguments[0] = MCL_FUTURE | (flags & MCL_ONFAULT);
	long result = td_pass(thread, call);
	if (result)
		return result;
	if (!(flags & MCL_FUTURE))
		td_sys(SYS_munlockall);
	long fd = td_sys(SYS_open, "/proc/self/maps", O_RDONLY | O_CLOEXEC);
	result = lock_listed(fd, flags);
	td_sys(SYS_close, fd);
	if (result)
		td_sys(SYS_munlockall);
	return result;
}
