#include "collector/translator/runtime/syscalls/writes.h"

#include "collector/translator/runtime/clock.h"
#include "collector/translator/runtime/ring.h"

static long call_kernel(long number, long a, long b, long c, long d)
{
	return td_sys(number, a, b, c, d);
}

static bool peek(uint64_t address, void *to, size_t size)
{
	return td_peek(to, address, size);
}

static void sign(void *context, struct td_logged_write *write)
{
	const struct td_guest_thread *thread = context;
	const struct td_slot *slot = thread->output.slot;
	if (!slot)
		return;
	uint32_t tid = slot->tid;
	write->writer = td_writer_of(thread->process, (uint32_t)(slot - td_recorder->slots),
				     tid ?: (uint32_t)td_sys(SYS_gettid));
	write->tsc = td_recorder->has_time ? td_clock_now() : 0;
}

struct td_tap td_tap_of(struct td_guest_thread *thread)
{
	return (struct td_tap){ &td_recorder->output, false, call_kernel, peek, sign, thread };
}
