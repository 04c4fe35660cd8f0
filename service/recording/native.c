#include "service/recording/native.h"

#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "collector/child.h"
#include "service/output/print.h"
#include "service/recording/orphans.h"
#include "service/recording/signals.h"

#define NEVER UINT64_MAX

struct native {
	const struct td_record_plan *plan;
	struct td_child child;
	struct td_result result;
	uint64_t deadline_ms; // for the next step towards its end
	int stop_signal;      // that we got, and have yet to obey
	bool adopts;
	struct td_children earlier;
};

static void native_deinit(struct native *native)
{
	td_child_deinit(&native->child);
	td_vec_free(&native->earlier.pids);
}

static uint64_t deadline_after(uint64_t ms)
{
	return td_monotonic_ms() + TD_MIN(ms, NEVER / 2);
}

// Returns whether one came in time.
static bool take_signal(uint64_t deadline_ms, siginfo_t *ret)
{
	sigset_t all;
	sigfillset(&all);
	uint64_t left_ms = deadline_ms - TD_MIN(deadline_ms, td_monotonic_ms());
	struct timespec left = { (time_t)(left_ms / 1000), (long)(left_ms % 1000) * 1000000 };
	return sigtimedwait(&all, ret, deadline_ms == NEVER ? NULL : &left) > 0;
}

// What a terminal or the command itself sends to our group, the command has already. Only a
// session's leader is told of a hang-up, and only we of an alarm that was set before our start.
static bool is_for_us_alone(const struct native *native, const siginfo_t *info)
{
	if (info->si_code == SI_KERNEL)
		return info->si_signo == SIGALRM ||
		       (info->si_signo == SIGHUP && getsid(0) == getpid());
	return info->si_code <= 0 && info->si_pid != native->child.pid;
}

static void pass_on(struct native *native, const siginfo_t *info)
{
	int number = info->si_signo;
	if (is_for_us_alone(native, info))
		td_child_signal(&native->child, number);
	if (number == SIGTSTP || number == SIGTTIN || number == SIGTTOU || number == SIGCONT)
		native->stop_signal = number == SIGCONT ? 0 : number;
	if (td_signal_asks_to_end(number) && info->si_pid != native->child.pid &&
	    sigismember(&native->plan->inheritance.ignored, number) != 1)
		native->result.was_stopped = true;
}

// Only once the command has stopped may a shell take the terminal back.
static void follow_stop(struct native *native)
{
	if (!native->stop_signal || !td_child_is_stopped(&native->child))
		return;
	td_signals_stop_by(native->stop_signal);
	native->stop_signal = 0;
}

static void time_out(struct native *native)
{
	if (native->result.timed_out) {
		td_child_signal(&native->child, SIGKILL);
		native->deadline_ms = NEVER;
		return;
	}
	native->result.timed_out = true;
	native->adopts = td_succeeded(td_orphans_adopt(&native->earlier));
	td_child_signal(&native->child, SIGTERM);
	td_child_signal(&native->child, SIGCONT);
	native->deadline_ms = deadline_after(native->plan->grace_ms);
}

static void wait_for_end(struct native *native)
{
	siginfo_t info = { .si_signo = td_signals_take(&(bool){ false }) };
	if (info.si_signo)
		pass_on(native, &info);
	while (!td_child_wait_status(&native->child, &native->result.wait_status)) {
		follow_stop(native);
		if (take_signal(native->deadline_ms, &info))
			pass_on(native, &info);
		else if (td_monotonic_ms() >= native->deadline_ms)
			time_out(native);
	}
	// What ended the command may have been sent to its whole group.
	while (take_signal(0, &info))
		pass_on(native, &info);
	if (native->adopts) {
		td_succeeded(td_orphans_end(&native->earlier));
		prctl(PR_SET_CHILD_SUBREAPER, 0);
	}
}

static struct td_error *start(struct native *native)
{
	struct td_launch launch;
	TD_TRY(td_child_init(&native->child, &native->plan->config, &launch));
	native->child.leaves_session = false;
	native->child.dies_with_parent = true;
	TD_TRY(td_child_hold(&native->child, &launch, NULL));
	return td_child_release(&native->child);
}

struct td_error *td_native_run(const struct td_record_plan *plan, struct td_result *ret)
{
	TD_CLEANUP(native_deinit)
	struct native native = { plan, .deadline_ms = plan->timeout_ms ?
							      deadline_after(plan->timeout_ms) :
							      NEVER };
	sigset_t all, before;
	sigfillset(&all);
	sigprocmask(SIG_BLOCK, &all, &before);
	struct td_error *err = start(&native);
	if (!err) {
		wait_for_end(&native);
		*ret = native.result;
	}
	sigprocmask(SIG_SETMASK, &before, NULL);
	return err;
}
