#include "collector/translator/runtime/signals/pause.h"

#include <asm/prctl.h>
#include <elf.h>
#include <linux/futex.h>
#include <time.h>

#include "collector/translator/runtime/ring.h"
#include "collector/translator/runtime/stream.h"

#define RECORDER_CHECK_NS 100000000

static uint64_t auxiliary_copy[TD_MAX_AUXILIARY_WORDS];
// Its number. After vfork, two processes share this.
static _Atomic uint32_t crashed_process;

void td_pause_init(const uint64_t *auxiliary)
{
	for (size_t i = 0; i + 2 < TD_COUNT(auxiliary_copy) && auxiliary[i] != AT_NULL; i += 2)
		td_copy_bytes(auxiliary_copy + i, auxiliary + i, 2 * sizeof(*auxiliary));
}

bool td_is_pause_request(const siginfo_t *info)
{
	return info->si_signo == TD_PAUSE_SIGNAL && info->si_code == SI_QUEUE &&
	       info->si_value.sival_int == TD_PAUSE_VALUE;
}

bool td_process_has_crashed(const struct td_guest_thread *thread)
{
	return crashed_process == thread->process;
}

bool td_pause_was_taken(const struct td_guest_thread *thread, long number)
{
	const struct td_slot *slot = thread->output.slot;
	return number == TD_PAUSE_SIGNAL && slot && slot->pause == TD_PAUSE_ASKED;
}

static void request(const struct td_guest_thread *thread, long tid)
{
	siginfo_t info = td_pause_request();
	td_sys(SYS_rt_tgsigqueueinfo, thread->pid, tid, info.si_signo, &info);
}

void td_pause_soon(const struct td_guest_thread *thread)
{
	request(thread, td_sys(SYS_gettid));
}

// Whether the request has cut a system call short.
static bool was_in_call(const struct td_guest_thread *thread)
{
	return !thread->output.is_tracing && thread->outcome == TD_CALL_RESTARTS &&
	       thread->pc == thread->call_address;
}

static void describe(const struct td_guest_thread *thread, const struct td_signal_context *context,
		     struct td_paused_thread *ret)
{
	const uint64_t *values = thread->registers;
	struct user_regs_struct *to = &ret->registers;
	*to = (struct user_regs_struct){ .rax = values[TD_RAX],
					 .rcx = values[TD_RCX],
					 .rdx = values[TD_RDX],
					 .rbx = values[TD_RBX],
					 .rsp = values[TD_RSP],
					 .rbp = values[TD_RBP],
					 .rsi = values[TD_RSI],
					 .rdi = values[TD_RDI],
					 .r8 = values[TD_R8],
					 .r9 = values[TD_R9],
					 .r10 = values[TD_R10],
					 .r11 = values[TD_R11],
					 .r12 = values[TD_R12],
					 .r13 = values[TD_R13],
					 .r14 = values[TD_R14],
					 .r15 = values[TD_R15],
					 .rip = thread->pc,
					 .eflags = thread->flags,
					 .gs_base = thread->gs_base,
					 .orig_rax = UINT64_MAX };
	// A debugger shows a thread in a call as past its instruction.
	if (was_in_call(thread)) {
		to->rip += TD_SYSCALL_BYTES;
		to->rax = (uint64_t)-EINTR;
	}
	__asm__("mov %%cs, %k0; mov %%ss, %k1" : "=r"(to->cs), "=r"(to->ss));
	td_sys(SYS_arch_prctl, ARCH_GET_FS, &to->fs_base);
	ret->vectors_at = (uintptr_t)context->machine.fpregs;
	td_copy_bytes(ret->auxiliary, auxiliary_copy, sizeof(ret->auxiliary));
}

static void await_release(struct td_slot *slot, enum td_pause_state pause)
{
	while (slot->pause == pause && !td_recorder_has_died())
		td_sys(SYS_futex, &slot->pause, FUTEX_WAIT, pause,
		       (&(struct timespec){ .tv_nsec = RECORDER_CHECK_NS }));
}

static void block_all_signals(void)
{
	td_sys(SYS_rt_sigprocmask, SIG_BLOCK, &(uint64_t){ UINT64_MAX }, 0, sizeof(uint64_t));
}

static _Noreturn void stand_by(struct td_guest_thread *thread,
			       const struct td_signal_context *context)
{
	struct td_slot *slot = thread->output.slot;
	block_all_signals();
	td_stream_suspend(thread, thread->pc);
	if (slot) {
		describe(thread, context, &slot->paused);
		slot->pause = TD_PAUSE_PAUSED;
	}
	for (;;)
		td_sys(SYS_pause);
}

void td_pause(struct td_guest_thread *thread, const struct td_signal_context *context)
{
	if (td_process_has_crashed(thread))
		stand_by(thread, context);
	struct td_slot *slot = thread->output.slot;
	if (slot && slot->pause == TD_PAUSE_ASKED) {
		describe(thread, context, &slot->paused);
		td_stream_suspend(thread, thread->pc);
		if (atomic_compare_exchange_strong(&slot->pause, &(uint32_t){ TD_PAUSE_ASKED },
						   TD_PAUSE_PAUSED))
			await_release(slot, TD_PAUSE_PAUSED);
	}
}

// The recorder asks them too, but only once it gets to run.
static void halt_others(const struct td_guest_thread *thread)
{
	for (const struct td_guest_thread *other = td_threads; other; other = other->next) {
		const struct td_slot *slot = other->output.slot;
		if (other != thread && !other->is_free && other->process == thread->process && slot)
			request(thread, slot->tid);
	}
}

void td_pause_at_crash(struct td_guest_thread *thread, const siginfo_t *info,
		       const struct td_signal_context *context)
{
	struct td_slot *slot = thread->output.slot;
	if (td_process_has_crashed(thread))
		stand_by(thread, context);
	if (!td_recorder->keeps_memory || !slot || td_recorder_has_gone())
		return;
	if (atomic_exchange(&crashed_process, thread->process) == thread->process)
		stand_by(thread, context);
	halt_others(thread);
	block_all_signals();
	describe(thread, context, &slot->paused);
	slot->paused.signal = *info;
	slot->pause = TD_PAUSE_CRASHED;
	td_recorder->crashes++;
	td_sys(SYS_futex, &td_recorder->crashes, FUTEX_WAKE, 1);
	await_release(slot, TD_PAUSE_CRASHED);
}
