// Passing a signal on takes several times what the kernel needs for it. Under a timer with a
// shorter period than that, the next tick would always be there first, and the program would never
// run again. So it gets a respite after each handler, in which such a timer's ticks are left out,
// as the kernel leaves out those that come while one is pending.
#include <sys/time.h>
#include <time.h>

#include "collector/translator/runtime/clock.h"
#include "collector/translator/runtime/signals/signals.h"

#define RESPITE_NS 100000

void td_ticks_begin_respite(struct td_guest_thread *thread)
{
	thread->respite_end_ns = td_clock_now() + RESPITE_NS;
}

// Of the timer that sent the signal. 0 if none did, or if it will send no other.
static struct timespec period_of(const siginfo_t *info)
{
	if (info->si_code == SI_TIMER) {
		struct itimerspec timer = { 0 };
		td_sys(SYS_timer_gettime, info->si_timerid, &timer);
		return timer.it_interval;
	}
	// Timers of CPU time tick no faster than the scheduler.
	struct itimerval timer = { 0 };
	if (info->si_code == SI_KERNEL && info->si_signo == SIGALRM)
		td_sys(SYS_getitimer, ITIMER_REAL, &timer);
	return (struct timespec){ timer.it_interval.tv_sec, timer.it_interval.tv_usec * 1000 };
}

bool td_tick_is_left_out(const struct td_guest_thread *thread, const siginfo_t *info,
			 const struct td_signal_context *context)
{
	// A call that it has interrupted must not fail without a handler having run.
	uint64_t after_call = (uintptr_t)td_syscall_instruction + 2;
	if (td_is_fault(info) || td_context_address(context) == after_call ||
	    td_clock_now() >= thread->respite_end_ns)
		return false;
	struct timespec period = period_of(info);
	return !period.tv_sec && period.tv_nsec && period.tv_nsec < RESPITE_NS;
}
