// A debugger would see the run-time's registers, signals and system calls. One that starts a
// program has it run natively: see exec.c. A process may also stop itself for its debugger, and
// then it leaves the run-time for good.
#include <asm/prctl.h>
#include <fcntl.h>

#include "collector/translator/runtime/signals/signals.h"
#include "collector/translator/runtime/stream.h"
#include "collector/translator/runtime/syscalls/exec.h"
#include "collector/translator/runtime/syscalls/self.h"

static bool is_alone(struct td_guest_thread *thread)
{
	bool has_company = false;
	td_lock(thread);
	for (const struct td_guest_thread *other = td_threads; other; other = other->next)
		has_company |= other != thread && !other->is_free;
	td_unlock();
	return !has_company;
}

static bool has_tracer(void)
{
	char status[1024] = "";
	long fd = td_sys(SYS_open, "/proc/self/status", O_RDONLY | O_CLOEXEC);
	td_sys(SYS_read, fd, status, sizeof(status) - 1);
	td_sys(SYS_close, fd);
	for (const char *at = status; *at; at++) {
		const char *tracer = td_after(at, "\nTracerPid:\t");
		if (tracer)
			return *tracer != '0';
	}
	return false;
}

// Goes on at `pc`, next to a system call, unless it has a signal to take first.
static void leave(struct td_guest_thread *thread, uint64_t pc, long rax)
{
	uint64_t mask;
	uint8_t outcome = thread->outcome;
	if (!td_signals_block(thread, &mask)) {
		thread->outcome = outcome;
		return;
	}
	td_report_untraced(thread, td_self_path,
			   "went on untraced, with all that it started: ", "it is being debugged");
	td_stream_end(thread, false, 0);
	td_signals_hand_back(thread, mask);
	td_sys(SYS_arch_prctl, ARCH_SET_GS, thread->gs_base);
	thread->registers[TD_RAX] = (uint64_t)rax;
	thread->registers[TD_RCX] = pc;
	td_go_native(thread);
}

long td_kill(struct td_guest_thread *thread, struct td_system_call *call)
{
	bool is_to_self = (uint32_t)call->arguments[0] == thread->pid;
	int number = (int)call->arguments[call->number == SYS_tgkill ? 2 : 1];
	if (is_to_self && thread->is_ptraced && is_alone(thread))
		leave(thread, thread->pc - TD_SYSCALL_BYTES, call->number);
	long result = td_pass(thread, call);
	// That is how the child of strace waits for it to attach.
	if (is_to_self && number == SIGSTOP && !result && has_tracer() && is_alone(thread))
		leave(thread, thread->pc, 0);
	return result;
}
