#include "collector/translator/runtime/syscalls/rlimits.h"

#include <fcntl.h>
#include <sys/resource.h>

#include "collector/translator/runtime/syscalls/self.h"

// With the stacks of a hundred threads.
#define PRIVATE_BYTES (TD_RUNTIME_END - TD_HOT_START + (UINT64_C(16) << 20))

static uint64_t segment_bytes;
static bool are_raised = true; // by an earlier run-time

void td_rlimits_init(uint64_t shared_bytes)
{
	segment_bytes = shared_bytes;
}

static uint64_t allowance(uint64_t resource)
{
	return resource == RLIMIT_AS   ? PRIVATE_BYTES + segment_bytes :
	       resource == RLIMIT_DATA ? PRIVATE_BYTES :
					 0;
}

static uint64_t add(uint64_t limit, uint64_t bytes)
{
	return limit < RLIM_INFINITY - bytes ? limit + bytes : RLIM_INFINITY;
}

static uint64_t subtract(uint64_t limit, uint64_t bytes)
{
	return limit == RLIM_INFINITY ? limit : limit - TD_MIN(limit, bytes);
}

static struct rlimit shifted(struct rlimit limit, uint64_t resource,
			     uint64_t (*shift)(uint64_t limit, uint64_t bytes))
{
	return (struct rlimit){ shift(limit.rlim_cur, allowance(resource)),
				shift(limit.rlim_max, allowance(resource)) };
}

static bool shift_limit(uint64_t resource, uint64_t (*shift)(uint64_t limit, uint64_t bytes))
{
	struct rlimit limit = { RLIM_INFINITY, RLIM_INFINITY };
	td_sys(SYS_getrlimit, resource, &limit);
	if (limit.rlim_cur == RLIM_INFINITY)
		return true;
	limit = shifted(limit, resource, shift);
	return !td_sys(SYS_setrlimit, resource, &limit);
}

bool td_rlimits_raise(void)
{
	are_raised = shift_limit(RLIMIT_AS, add);
	if (are_raised && !shift_limit(RLIMIT_DATA, add))
		are_raised = !shift_limit(RLIMIT_AS, subtract);
	return are_raised;
}

void td_rlimits_lower(void)
{
	if (!are_raised)
		return;
	shift_limit(RLIMIT_AS, subtract);
	shift_limit(RLIMIT_DATA, subtract);
	are_raised = false;
}

static bool is_translated(const struct td_guest_thread *thread, uint32_t pid)
{
	char link[32], *end = link + sizeof(link);
	td_append(td_append_number(td_append(link, end, "/proc/"), end, pid), end, "/exe");
	return !pid || pid == thread->pid || td_self_resolve(thread, AT_FDCWD, link);
}

long td_rlimit(struct td_guest_thread *thread, struct td_system_call *call)
{
	uint64_t *arguments = call->arguments, none = 0;
	bool has_pid = call->number == SYS_prlimit64;
	uint64_t resource = (uint32_t)arguments[has_pid];
	uint64_t *new_at = has_pid			 ? &arguments[2] :
			   call->number == SYS_setrlimit ? &arguments[1] :
							   &none;
	uint64_t old_at = has_pid ? arguments[3] : call->number == SYS_getrlimit ? arguments[1] : 0;
	struct rlimit new, old;
	if (!allowance(resource) || (has_pid && !is_translated(thread, (uint32_t)arguments[0])) ||
	    (*new_at && !td_peek(&new, *new_at, sizeof(new))))
		return td_pass(thread, call);
	if (*new_at) {
		new = shifted(new, resource, add);
		*new_at = (uintptr_t) & new;
	}
	long result = td_pass(thread, call);
	if (!result && old_at && td_peek(&old, old_at, sizeof(old))) {
		old = shifted(old, resource, subtract);
		td_poke(old_at, &old, sizeof(old));
	}
	return result;
}
