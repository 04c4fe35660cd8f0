#include "collector/translator/runtime/syscalls/syscalls.h"

#include <asm/prctl.h>
#include <linux/rseq.h>
#include <sys/prctl.h>

#include "collector/translator/runtime/clock.h"
#include "collector/translator/runtime/signals/pause.h"
#include "collector/translator/runtime/signals/signals.h"
#include "collector/translator/runtime/stream.h"
#include "collector/translator/runtime/syscalls/exec.h"
#include "collector/translator/runtime/syscalls/memory.h"
#include "collector/translator/runtime/syscalls/rlimits.h"
#include "collector/translator/runtime/syscalls/self.h"
#include "collector/translator/runtime/syscalls/writes.h"

#define ENABLE_SHADOW_STACK 0x5001

static long arch_prctl(struct td_guest_thread *thread, struct td_system_call *call)
{
	uint64_t value = call->arguments[1];
	switch ((int)call->arguments[0]) {
	case ARCH_SET_GS:
		if (value >> 47)
			return -EPERM;
		thread->gs_base = value;
		return 0;
	case ARCH_GET_GS:
		return td_poke(value, &thread->gs_base, sizeof(thread->gs_base)) ? 0 : -EFAULT;
	case ENABLE_SHADOW_STACK: // it would hold the cache's return addresses
		return -EOPNOTSUPP;
	default:
		return td_pass(thread, call);
	}
}

static long process_control(struct td_guest_thread *thread, struct td_system_call *call)
{
	int option = (int)call->arguments[0];
	if (option == PR_SET_SECCOMP)
		return td_seccomp(thread, call);
	// It goes by the address of each call, which is in the run-time.
	if (option == PR_SET_SYSCALL_USER_DISPATCH)
		return -EINVAL;
	// The vDSO would fault.
	if (option == PR_SET_TSC && call->arguments[1] == PR_TSC_SIGSEGV)
		td_clock_avoid(0, UINT64_MAX);
	long result = td_pass(thread, call);
	if (option == PR_SET_NAME)
		td_stream_update_name(thread, true);
	return result;
}

static long register_rseq(struct td_guest_thread *thread, struct td_system_call *call)
{
	long result = td_pass(thread, call);
	if (!result)
		thread->rseq = call->arguments[2] & RSEQ_FLAG_UNREGISTER ?
				       (uintptr_t)thread->no_rseq :
				       call->arguments[0];
	return result;
}

static td_syscall_handler *const handlers[] = {
	[SYS_rt_sigaction] = td_sigaction,
	[SYS_rt_sigprocmask] = td_sigprocmask,
	[SYS_rt_sigtimedwait] = td_sigtimedwait,
	[SYS_rt_sigreturn] = td_sigreturn,
	[SYS_sigaltstack] = td_sigaltstack,
	[SYS_rt_sigsuspend] = td_wait_with_mask,
	[SYS_ppoll] = td_wait_with_mask,
	[SYS_pselect6] = td_wait_with_mask,
	[SYS_epoll_pwait] = td_wait_with_mask,
	[SYS_epoll_pwait2] = td_wait_with_mask,
	[SYS_io_pgetevents] = td_wait_with_mask,

	[SYS_brk] = td_brk,
	[SYS_mmap] = td_mmap,
	[SYS_munmap] = td_munmap,
	[SYS_mremap] = td_mremap,
	[SYS_mprotect] = td_mprotect,
	[SYS_pkey_mprotect] = td_mprotect,
	[SYS_mlockall] = td_mlockall,
	[SYS_getrlimit] = td_rlimit,
	[SYS_setrlimit] = td_rlimit,
	[SYS_prlimit64] = td_rlimit,

	[SYS_fork] = td_clone,
	[SYS_vfork] = td_clone,
	[SYS_clone] = td_clone,
	[SYS_clone3] = td_clone,
	[SYS_exit] = td_exit,
	[SYS_exit_group] = td_exit_group,
	[SYS_execve] = td_exec,
	[SYS_execveat] = td_exec,
	[SYS_ptrace] = td_ptrace,
	[SYS_kill] = td_kill,
	[SYS_tkill] = td_kill,
	[SYS_tgkill] = td_kill,

	[SYS_readlink] = td_readlink,
	[SYS_readlinkat] = td_readlink,
	[SYS_open] = td_follow_path,
	[SYS_openat] = td_follow_path,
	[SYS_openat2] = td_follow_path,
	[SYS_stat] = td_follow_path,
	[SYS_newfstatat] = td_follow_path,
	[SYS_statx] = td_follow_path,

	[SYS_arch_prctl] = arch_prctl,
	[SYS_prctl] = process_control,
	[SYS_seccomp] = td_seccomp,
	[SYS_rseq] = register_rseq,
};

static long handle(struct td_guest_thread *thread, struct td_system_call *call)
{
	uint32_t number = (uint32_t)call->number;
	if (thread->has_strict_seccomp && number != SYS_read && number != SYS_write &&
	    number != SYS_exit && number != SYS_rt_sigreturn)
		td_sys(SYS_kill, thread->pid, SIGKILL);
	if (number >= TD_COUNT(handlers) || !handlers[number])
		return td_pass_with_held(thread, call);
	call->number = number;
	return handlers[number](thread, call);
}

void td_syscall(struct td_guest_thread *thread, uint64_t next)
{
	td_thread_leave_cache(thread);
	if (td_process_has_crashed(thread))
		td_pause_soon(thread);
	td_ticks_before_call(thread);
	if (thread->has_signal)
		return;
	uint64_t *registers = thread->registers, address = thread->pc;
	struct td_system_call call = { (long)registers[TD_RAX],
				       { registers[TD_RDI], registers[TD_RSI], registers[TD_RDX],
					 registers[TD_R10], registers[TD_R8], registers[TD_R9] } };
	// Another thread may have named this one.
	td_stream_update_name(thread, false);
	uint8_t *mark = td_stream_disable(thread);
	thread->outcome = TD_CALL_MADE;
	thread->call_address = address;
	thread->pc = next;
	const struct td_tap tap = td_tap_of(thread);
	struct td_tapped_call tapped = td_tap_begin(&tap, (uint32_t)call.number, call.arguments);
	long result = handle(thread, &call);
	if (result == -EINTR && thread->outcome == TD_CALL_MADE && thread->has_signal &&
	    td_signal_is_unseen(thread, &thread->signal))
		thread->outcome = TD_CALL_RESTARTS;
	td_ticks_after_call(thread, call.number, result);
	td_tap_end(&tap, &tapped, thread->outcome == TD_CALL_MADE ? result : 0);
	if (thread->outcome == TD_CALL_MADE)
		registers[TD_RAX] = (uint64_t)result;
	else
		thread->pc = address;
	if (thread->outcome == TD_CALL_NOT_MADE) {
		td_stream_undo_disable(thread, mark);
		return;
	}
	registers[TD_RCX] = next;
	registers[TD_R11] = thread->flags;
}
