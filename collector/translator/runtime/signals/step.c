#include "collector/translator/runtime/signals/step.h"

#include <asm/prctl.h>

#include "collector/software/packet_writer.h"
#include "collector/translator/runtime/clock.h"
#include "collector/translator/runtime/code/cache.h"
#include "collector/translator/runtime/stream.h"
#include "collector/translator/runtime/syscalls/syscalls.h"

void td_step_natively(struct td_guest_thread *thread)
{
	td_thread_leave_cache(thread);
	if (thread->has_signal)
		td_call_handler();
	td_stream_resume(thread, td_epoch());
	struct td_guest_instruction instruction;
	if (td_decode_at(thread->pc, &instruction) && instruction.flow == TD_FLOW_SYSCALL) {
		td_syscall(thread, td_next_address(&instruction));
		td_redispatch();
	}
	td_call_handler();
}

void td_step_begin(struct td_guest_thread *thread, struct td_signal_context *context)
{
	td_context_load(context, thread);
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
	thread->is_stepping_natively = false;
	td_sys(SYS_arch_prctl, ARCH_GET_GS, &thread->gs_base);
	td_sys(SYS_arch_prctl, ARCH_SET_GS, thread);
	td_context_save(context, thread, TD_LOADED_BOTH);
	thread->pc = td_context_address(context);

	bool is_step = info->si_signo == SIGTRAP && info->si_code == TRAP_TRACE;
	struct td_guest_instruction instruction;
	bool has_run = (is_step || thread->pc != address) && td_decode_at(address, &instruction);
	if (has_run)
		write_packets(thread, &instruction);
	if (!has_run || !loads_flags(&instruction))
		thread->flags = (thread->flags & ~TD_FLAG_TRAP) | own_trap;
	thread->stepped_at = has_run ? address : 0;
	return !is_step || own_trap;
}
