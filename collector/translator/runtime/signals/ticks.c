// Passing a signal on takes several times what the kernel needs for it. Under a fast timer the next
// tick would always be there first, and the program would never run again. So once ticks keep it
// from running, it gets a respite after each handler, in which the kernel keeps them pending.
#include <sys/time.h>
#include <time.h>

#include "collector/translator/runtime/clock.h"
#include "collector/translator/runtime/signals/signals.h"

#define RESPITE_NS 100000
// A tick that comes after fewer bytes of packets, and no system call, has found no progress.
#define PROGRESS_BYTES 1024
#define PATIENCE_TICKS 8
// Of those that a system call finds pending: the one put off, and the next, for a few timers.
#define MAX_DROPPED_TICKS 8

// A number for the timer that sent the signal, or 0 if none did.
static int timer_of(const siginfo_t *info)
{
	if (info->si_code == SI_TIMER)
		return TD_SIGNAL_BIT(info->si_signo) & TD_CRASH_SIGNALS ? 0 : info->si_timerid + 1;
	// Those of CPU time tick no faster than the scheduler.
	return info->si_code == SI_KERNEL && info->si_signo == SIGALRM ? -1 : 0;
}

static struct itimerspec setting_of(const siginfo_t *tick)
{
	struct itimerspec setting = { 0 };
	// With microseconds, that of getitimer() has the same layout. Callers look only for zero.
	if (tick->si_code == SI_TIMER)
		td_sys(SYS_timer_gettime, tick->si_timerid, &setting);
	else
		td_sys(SYS_getitimer, ITIMER_REAL, &setting);
	return setting;
}

static bool is_zero(struct timespec time)
{
	return !time.tv_sec && !time.tv_nsec;
}

static void set_for_respite(const siginfo_t *tick)
{
	if (tick->si_code == SI_TIMER)
		td_sys(SYS_timer_settime, tick->si_timerid, 0,
		       &(struct itimerspec){ .it_value.tv_nsec = RESPITE_NS });
	else
		td_sys(SYS_setitimer, ITIMER_REAL,
		       &(struct itimerval){ .it_value.tv_usec = RESPITE_NS / 1000 });
}

// Many timers may be due at once, and that ends by itself. It does not if one of them comes again,
// which is found as a cycle is in Brent's algorithm.
static bool is_starving(struct td_guest_thread *thread, int timer)
{
	struct td_ticks *ticks = &thread->ticks;
	if ((uintptr_t)thread->cursor - (uintptr_t)ticks->mark >= PROGRESS_BYTES) {
		ticks->streak = 0;
		ticks->spent_timer = 0;
		return false;
	}
	if (ticks->streak >= PATIENCE_TICKS && timer == ticks->watched_timer)
		return true;
	ticks->streak++;
	if (!(ticks->streak & (ticks->streak - 1)))
		ticks->watched_timer = timer;
	return false;
}

static bool is_too_soon(struct td_guest_thread *thread, int timer)
{
	struct td_ticks *ticks = &thread->ticks;
	uint64_t now = td_clock_now();
	if (ticks->respite_end_ns) {
		if (now >= ticks->respite_end_ns)
			ticks->respite_end_ns = 0;
	} else if (is_starving(thread, timer)) {
		ticks->respite_end_ns = now + RESPITE_NS;
	}
	return ticks->respite_end_ns;
}

// The last tick of a timer is not put off: the program may think that none is left. But a timer
// that is spent as two respites begin is one that its handler sets each time.
static bool send_later(struct td_guest_thread *thread, const siginfo_t *tick, bool begins_respite)
{
	struct td_ticks *ticks = &thread->ticks;
	struct itimerspec setting = setting_of(tick);
	if (!is_zero(setting.it_interval)) {
		ticks->spent_timer = 0;
		td_signal_send_again(thread, tick);
		return true;
	}
	if (!begins_respite)
		return false;
	if (ticks->spent_timer == timer_of(tick) && is_zero(setting.it_value)) {
		set_for_respite(tick);
		return true;
	}
	ticks->spent_timer = timer_of(tick);
	ticks->respite_end_ns = 0;
	return false;
}

bool td_tick_put_off(struct td_guest_thread *thread, struct td_signal *signal,
		     struct td_signal_context *context)
{
	struct td_ticks *ticks = &thread->ticks;
	const siginfo_t *info = &signal->info;
	uint64_t muted = ticks->muted;
	ticks->muted = 0;
	context->mask = signal->mask &= ~muted;
	int timer = timer_of(info);
	bool was_in_respite = ticks->respite_end_ns;
	if (!timer || !is_too_soon(thread, timer) || !send_later(thread, info, !was_in_respite))
		return false;
	ticks->muted = muted | TD_SIGNAL_BIT(info->si_signo);
	context->mask |= ticks->muted;
	return true;
}

// As the kernel merges ticks that come while one is pending, a periodic timer's next one will do.
static void drop_pending(const struct td_guest_thread *thread)
{
	siginfo_t info;
	for (int i = 0; i < MAX_DROPPED_TICKS; i++) {
		if (td_sys(SYS_rt_sigtimedwait, &thread->ticks.muted, &info,
			   &(struct timespec){ 0 }, sizeof(uint64_t)) < 0)
			return;
		if (!timer_of(&info) || is_zero(setting_of(&info).it_interval)) {
			td_signal_send_again(thread, &info);
			return;
		}
	}
}

static void unmute(struct td_guest_thread *thread, bool drops_pending)
{
	uint64_t mask;
	if (!td_signals_block(thread, &mask))
		return;
	if (drops_pending)
		drop_pending(thread);
	mask &= ~thread->ticks.muted;
	thread->ticks.muted = 0;
	td_signals_unblock(thread, mask);
}

void td_ticks_check(struct td_guest_thread *thread)
{
	if (thread->ticks.muted && td_clock_now() >= thread->ticks.respite_end_ns)
		unmute(thread, false);
}

void td_ticks_before_call(struct td_guest_thread *thread)
{
	if (thread->ticks.muted)
		unmute(thread, true);
}

void td_ticks_after_call(struct td_guest_thread *thread, long number, long result)
{
	// siglongjmp() leaves a handler by that call.
	if (thread->outcome == TD_CALL_NOT_MADE || number == SYS_rt_sigprocmask)
		return;
	thread->ticks.mark = NULL;
	// The signal that has interrupted it must not be put off.
	if (thread->outcome == TD_CALL_RESTARTS || result == -EINTR)
		thread->ticks.respite_end_ns = 0;
}
