#include "collector/translator/runtime/signals/step.h"

#include <asm/prctl.h>
#include <sys/prctl.h>

#include "collector/software/packet_writer.h"
#include "collector/translator/runtime/clock.h"
#include "collector/translator/runtime/code/cache.h"
#include "collector/translator/runtime/signals/signals.h"
#include "collector/translator/runtime/stream.h"
#include "collector/translator/runtime/syscalls/exec.h"
#include "collector/translator/runtime/syscalls/self.h"

#define CODE_USER_DISPATCH 2 // of SIGSYS
#define INT_0X80 0x80cd

void td_step_natively(struct td_guest_thread *thread)
{
	td_thread_leave_cache(thread);
	if (thread->has_signal)
		td_call_handler();
	if (thread->foreign_segment) {
		td_stream_suspend(thread, thread->pc);
		if (!thread->has_run_foreign_code)
			td_report_untraced(thread, td_self_path, "ran 32-bit code: ",
					   "from there to its next system call, it is untraced");
		thread->has_run_foreign_code = true;
		td_ticks_check(thread);
		td_call_handler();
	}
	td_stream_resume(thread, td_epoch());
	struct td_guest_instruction instruction;
	if (td_decode_at(thread->pc, &instruction) && instruction.flow == TD_FLOW_SYSCALL) {
		td_syscall(thread, td_next_address(&instruction));
		td_redispatch();
	}
	td_call_handler();
}

// Code that is not 64-bit cannot be translated, and may run for long. The kernel is asked to answer
// its next system call with SIGSYS, so the thread is ours again before it can change anything that
// the run-time keeps track of. Where that cannot be had, as before Linux 5.11, it is stepped.
static bool set_free(const struct td_guest_thread *thread, const struct td_signal_context *context)
{
	uint16_t next = 0;
	td_peek(&next, thread->pc, sizeof(next));
	return next != INT_0X80 && !thread->ticks.muted &&
	       !(context->mask & TD_SIGNAL_BIT(SIGSYS)) &&
	       thread->actions[SIGSYS].handler != (uintptr_t)SIG_IGN &&
	       !td_sys(SYS_prctl, PR_SET_SYSCALL_USER_DISPATCH, PR_SYS_DISPATCH_ON, TD_CACHE_END,
		       TD_RUNTIME_END - TD_CACHE_END, 0);
}

// Returns whether the signal is for the program.
static bool recapture(struct td_guest_thread *thread, const siginfo_t *info)
{
	td_sys(SYS_prctl, PR_SET_SYSCALL_USER_DISPATCH, PR_SYS_DISPATCH_OFF, 0, 0, 0);
	if (info->si_signo != SIGSYS || info->si_code != CODE_USER_DISPATCH)
		return true;
	thread->pc -= TD_SYSCALL_BYTES;
	return false;
}

void td_step_begin(struct td_guest_thread *thread, struct td_signal_context *context)
{
	td_context_load(context, thread);
	thread->runs_freely = thread->foreign_segment && set_free(thread, context);
	if (!thread->runs_freely)
		context->machine.gregs[REG_EFL] |= (greg_t)TD_FLAG_TRAP;
	thread->is_stepping_natively = true;
	td_sys(SYS_arch_prctl, ARCH_SET_GS, thread->gs_base);
}

static void write_packets(struct td_guest_thread *thread,
			  const struct td_guest_instruction *instruction)
{
	uint64_t next = td_next_address(instruction);
	td_thread_forget_returns(thread);
	if (instruction->flow == TD_FLOW_CONDITIONAL)
		td_stream_branches(thread, TD_NO_BRANCHES << 1 | (thread->pc != next));
	else if (instruction->flow >= TD_FLOW_SYSCALL)
		td_stream_disable(thread);
	else if (instruction->flow >= TD_FLOW_INDIRECT_JUMP)
		td_stream_target(thread, thread->pc);
	// A transaction has been aborted. A string instruction stays where it is until it is done.
	else if (instruction->flow == TD_FLOW_PLAIN && thread->pc != next &&
		 thread->pc != instruction->address)
		td_stream_suspend(thread, next);
}

static bool loads_flags(const struct td_guest_instruction *instruction)
{
	ZydisMnemonic name = instruction->zydis.mnemonic;
	return name == ZYDIS_MNEMONIC_POPFQ || name == ZYDIS_MNEMONIC_POPF ||
	       name == ZYDIS_MNEMONIC_IRETQ || name == ZYDIS_MNEMONIC_IRETD;
}

bool td_step_end(struct td_guest_thread *thread, const siginfo_t *info,
		 const struct td_signal_context *context)
{
	uint64_t address = thread->pc, own_trap = thread->flags & TD_FLAG_TRAP;
	bool was_foreign = thread->foreign_segment;
	thread->is_stepping_natively = false;
	td_sys(SYS_arch_prctl, ARCH_GET_GS, &thread->gs_base);
	td_sys(SYS_arch_prctl, ARCH_SET_GS, thread);
	td_context_save(context, thread, TD_LOADED_BOTH);
	thread->pc = td_context_address(context);
	if (thread->runs_freely)
		return recapture(thread, info);

	bool is_step = info->si_signo == SIGTRAP && info->si_code == TRAP_TRACE;
	struct td_guest_instruction instruction;
	if (is_step)
		thread->ticks.mark = NULL;
	bool has_run = !was_foreign && (is_step || thread->pc != address) &&
		       td_decode_at(address, &instruction);
	if (has_run)
		write_packets(thread, &instruction);
	if (!has_run || !loads_flags(&instruction))
		thread->flags = (thread->flags & ~TD_FLAG_TRAP) | own_trap;
	thread->stepped_at = has_run ? address : 0;
	return !is_step || own_trap;
}
