#include "collector/qemu/plugin/signals.h"

#include <dlfcn.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "collector/qemu/plugin/flow.h"
#include "collector/qemu/plugin/process.h"
#include "collector/qemu/plugin/qemu.h"

// A signal that comes just as a block begins is delivered after it. Some are never delivered, such
// as the fault by which QEMU learns of a write to code.
#define BLOCKS_UNTIL_DELIVERY 3

__thread volatile sig_atomic_t td_signal_arrived;
_Atomic uint64_t td_segv_handler;

static __thread volatile sig_atomic_t blocks_left;
static _Atomic uint64_t guest_handlers[NSIG];
static void (*_Atomic qemu_handlers[NSIG])(int, siginfo_t *, void *);

bool td_signals_is_handler(uint64_t ip)
{
	for (int i = 1; i < NSIG; i++)
		if (guest_handlers[i] == ip)
			return true;
	return false;
}

void td_signals_set_handler(uint64_t signal, uint64_t handler)
{
	// Another thread may be on its way into the old handler, so SIG_DFL and SIG_IGN keep it.
	if (signal < NSIG && handler > (uintptr_t)SIG_IGN)
		guest_handlers[signal] = handler;
	if (signal == SIGSEGV)
		td_segv_handler = handler;
}

enum td_signal_kind td_signals_take_at(uint64_t ip)
{
	enum td_signal_kind arrived = (enum td_signal_kind)td_signal_arrived;
	if (!arrived)
		return ip == td_segv_handler ? TD_SIGNAL_FAULT : TD_SIGNAL_NONE;
	bool is_handler = td_signals_is_handler(ip);
	if (is_handler || --blocks_left <= 0)
		td_signal_arrived = TD_SIGNAL_NONE;
	return is_handler ? arrived : TD_SIGNAL_NONE;
}

static void on_host_signal(int signal, siginfo_t *info, void *context)
{
	bool is_fault = (signal == SIGSEGV || signal == SIGBUS) && info->si_code > 0;
	blocks_left = BLOCKS_UNTIL_DELIVERY;
	td_signal_arrived = is_fault ? TD_SIGNAL_FAULT : TD_SIGNAL_ASYNCHRONOUS;
	qemu_handlers[signal](signal, info, context);
}

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
TD_EXPORT int sigaction(int signal, const struct sigaction *action, struct sigaction *old)
{
	static __typeof__(sigaction) *real;
	if (!real)
		real = dlsym(RTLD_NEXT, "sigaction");
	if (!action || signal <= 0 || signal >= NSIG || !(action->sa_flags & SA_SIGINFO) ||
	    action->sa_handler == SIG_DFL || action->sa_handler == SIG_IGN ||
	    action->sa_sigaction == on_host_signal)
		return real(signal, action, old);
	struct sigaction wrapped = *action;
	qemu_handlers[signal] = action->sa_sigaction;
	wrapped.sa_sigaction = on_host_signal;
	return real(signal, &wrapped, old);
}

// The guest's own kill() does not come here. QEMU calls this to stop, or to die of the guest's
// signal, in the thread that took it.
// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
TD_EXPORT int kill(pid_t pid, int signal)
{
	struct td_ring *ring = td_flow_ring();
	if (ring && pid == getpid() && signal != SIGSTOP) {
		td_flow_update_name();
		ring->fatal_signal = signal;
		ring->ending_tsc = td_guest_tsc();
	}
	return (int)syscall(SYS_kill, pid, signal);
}

static ssize_t write_qemu_message(void *cookie, const char *text, size_t size)
{
	(void)cookie;
	static const char report[] = "qemu: uncaught target signal";
	if (size >= strlen(report) && !memcmp(text, report, strlen(report)))
		return (ssize_t)size;
	return write(STDERR_FILENO, text, size);
}

void td_signals_silence_qemu(void)
{
	FILE *filter =
		fopencookie(NULL, "w", (cookie_io_functions_t){ .write = write_qemu_message });
	if (filter && !setvbuf(filter, NULL, _IONBF, 0))
		stderr = filter;
}
