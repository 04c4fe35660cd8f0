// A handler's frame, built and taken down as the kernel does in arch/x86/kernel/signal.c.
#include "collector/translator/runtime/code/sequences.h"
#include "collector/translator/runtime/signals/pause.h"
#include "collector/translator/runtime/signals/signals.h"
#include "collector/translator/runtime/stream.h"
#include "collector/translator/runtime/syscalls/syscalls.h"

#define RED_ZONE_BYTES 128
#define MIN_STACK_BYTES 2048
#define AUTO_DISARM INT32_MIN
// Where the FXSAVE area says how large the XSAVE area is that it begins.
#define FXSAVE_BYTES 512
#define FXSAVE_SOFTWARE_OFFSET 464
// A handler begins without the trap, direction and resume flags.
#define FLAGS_CLEARED UINT64_C(0x10500)
// Those that a frame can set: the arithmetic ones, and trap, direction and alignment check.
#define FLAGS_RESTORED UINT64_C(0x40dd5)

struct frame {
	uint64_t return_address;
	struct td_signal_context context;
	siginfo_t info;
};

static bool lies_in(const stack_t *stack, uint64_t pointer)
{
	return pointer - (uintptr_t)stack->ss_sp - 1 < stack->ss_size;
}

static int stack_state(const struct td_guest_thread *thread)
{
	const stack_t *stack = &thread->alternate_stack;
	if (!stack->ss_size)
		return SS_DISABLE;
	return !(stack->ss_flags & AUTO_DISARM) && lies_in(stack, thread->registers[TD_RSP]) ?
		       SS_ONSTACK :
		       0;
}

static long set_stack(struct td_guest_thread *thread, stack_t stack)
{
	int mode = stack.ss_flags & ~AUTO_DISARM;
	if (stack_state(thread) == SS_ONSTACK)
		return -EPERM;
	if (mode && mode != SS_DISABLE && mode != SS_ONSTACK)
		return -EINVAL;
	if (mode == SS_DISABLE)
		stack = (stack_t){ .ss_flags = stack.ss_flags };
	else if (stack.ss_size < MIN_STACK_BYTES)
		return -ENOMEM;
	thread->alternate_stack = stack;
	return 0;
}

long td_sigaltstack(struct td_guest_thread *thread, struct td_system_call *call)
{
	stack_t old = thread->alternate_stack, new;
	old.ss_flags = stack_state(thread) | (old.ss_flags & AUTO_DISARM);
	if (call->arguments[0] && !td_peek(&new, call->arguments[0], sizeof(new)))
		return -EFAULT;
	long result = call->arguments[0] ? set_stack(thread, new) : 0;
	return !result && call->arguments[1] && !td_poke(call->arguments[1], &old, sizeof(old)) ?
		       -EFAULT :
		       result;
}

static size_t vector_state_size(const struct td_signal_context *context)
{
	const struct _fpx_sw_bytes *software =
		(const void *)((const uint8_t *)context->machine.fpregs + FXSAVE_SOFTWARE_OFFSET);
	return software->magic1 == FP_XSTATE_MAGIC1 ? software->extended_size : FXSAVE_BYTES;
}

// Returns its address, or 0 if the stack has no room for it.
static uint64_t push_frame(struct td_guest_thread *thread, const struct td_action *action,
			   const struct td_signal *signal, const struct td_signal_context *context)
{
	const stack_t *alternate = &thread->alternate_stack;
	uint64_t top = thread->registers[TD_RSP] - RED_ZONE_BYTES;
	bool switches = action->flags & SA_ONSTACK && !stack_state(thread);
	if (switches)
		top = (uintptr_t)alternate->ss_sp + alternate->ss_size;
	size_t vector_bytes = vector_state_size(context);
	uint64_t vectors = (top - vector_bytes) & -UINT64_C(64);
	uint64_t address = ((vectors - sizeof(struct frame)) & -UINT64_C(16)) - 8;
	if ((switches || stack_state(thread) == SS_ONSTACK) && !lies_in(alternate, address))
		return 0;

	struct frame frame = { action->restorer, *context, signal->info };
	td_context_load(&frame.context, thread);
	frame.context.stack = *alternate;
	frame.context.mask = signal->mask | thread->blocked_faults;
	frame.context.machine.fpregs = td_pointer(vectors);
	greg_t *values = frame.context.machine.gregs;
	values[REG_TRAPNO] = (greg_t)signal->trap_number;
	values[REG_ERR] = (greg_t)signal->error_code;
	values[REG_CR2] = (greg_t)signal->fault_address;
	values[REG_OLDMASK] = (greg_t)frame.context.mask;
	return td_poke(vectors, context->machine.fpregs, vector_bytes) &&
			       td_poke(address, &frame, sizeof(frame)) ?
		       address :
		       0;
}

static uint64_t mask_in_force(const struct td_guest_thread *thread, const struct td_signal *signal)
{
	return signal->has_wait_mask ? signal->wait_mask : signal->mask | thread->blocked_faults;
}

static bool run_handler(struct td_guest_thread *thread, const struct td_action *action,
			const struct td_signal *signal, struct td_signal_context *context)
{
	int number = signal->info.si_signo;
	uint64_t interrupted = thread->pc;
	const struct td_sequence *sequence = td_sequence_at(interrupted);
	if (sequence && thread->rseq != (uintptr_t)thread->no_rseq)
		thread->pc = sequence->abort;
	uint64_t frame = push_frame(thread, action, signal, context);
	if (!frame) {
		thread->pc = interrupted;
		return false;
	}
	td_stream_suspend(thread, interrupted);
	thread->spinning_at = 0;
	thread->ticks.mark = thread->cursor;
	thread->foreign_segment = 0;
	thread->pc = action->handler;
	thread->flags &= ~FLAGS_CLEARED;
	thread->registers[TD_RSP] = frame;
	thread->registers[TD_RAX] = 0;
	thread->registers[TD_RDI] = (uint64_t)number;
	thread->registers[TD_RSI] = frame + offsetof(struct frame, info);
	thread->registers[TD_RDX] = frame + offsetof(struct frame, context);
	if (thread->alternate_stack.ss_flags & AUTO_DISARM)
		thread->alternate_stack = (stack_t){ .ss_flags = SS_DISABLE };

	uint64_t mask = mask_in_force(thread, signal) | action->mask |
			(action->flags & SA_NODEFER ? 0 : TD_SIGNAL_BIT(number));
	thread->blocked_faults = mask & TD_FAULT_SIGNALS;
	context->mask = mask & ~TD_FAULT_SIGNALS;
	// With none to restore, the kernel resets the vector registers, as it does for a handler.
	context->machine.fpregs = NULL;
	if (action->flags & SA_RESETHAND) {
		thread->actions[number].handler = (uintptr_t)SIG_DFL;
		td_action_install(number, &thread->actions[number]);
	}
	return true;
}

// The process dies of the signal as the handler returns, with the program's registers in its core.
static void die(struct td_guest_thread *thread, const struct td_signal *signal,
		struct td_signal_context *context)
{
	const siginfo_t *info = &signal->info;
	struct td_guest_instruction last;
	// A trap comes after its instruction, and a jump to nowhere has no instruction to end with.
	bool is_fetch = info->si_signo == SIGSEGV && (uintptr_t)info->si_addr == thread->pc;
	if (td_is_fault(info) && !td_is_trap(info, signal->trap_number) && !is_fetch &&
	    !thread->foreign_segment && td_decode_at(thread->pc, &last)) {
		td_stream_resume(thread, 0);
		td_stream_end_with(thread, &last);
	}
	td_stream_suspend(thread, thread->pc);
	td_pause_at_crash(thread, info, context);
	td_stream_end(thread, true, info->si_signo);
	td_sys(SYS_rt_sigaction, info->si_signo, (&(struct td_action){ 0 }), 0, sizeof(uint64_t));
	td_context_load(context, thread);
	context->mask = ~TD_SIGNAL_BIT(info->si_signo);
	td_sys(SYS_rt_sigprocmask, SIG_BLOCK, &(uint64_t){ UINT64_MAX }, 0, sizeof(uint64_t));
	td_signal_send_again(thread, info);
}

bool td_signal_is_unseen(const struct td_guest_thread *thread, const struct td_signal *signal)
{
	int number = signal->info.si_signo;
	return TD_SIGNAL_BIT(number) & TD_FAULT_SIGNALS &&
	       (td_is_pause_request(&signal->info) ||
		mask_in_force(thread, signal) & TD_SIGNAL_BIT(number) ||
		thread->actions[number].handler == (uintptr_t)SIG_IGN);
}

void td_signal_deliver(struct td_guest_thread *thread, struct td_signal *signal,
		       struct td_signal_context *context)
{
	const siginfo_t *info = &signal->info;
	uint64_t bit = TD_SIGNAL_BIT(info->si_signo);
	struct td_action action = thread->actions[info->si_signo];
	bool is_blocked = mask_in_force(thread, signal) & bit & TD_FAULT_SIGNALS;
	bool is_ignored = action.handler == (uintptr_t)SIG_IGN;
	bool is_default = action.handler == (uintptr_t)SIG_DFL;
	td_thread_leave_cache(thread);
	td_context_redispatch(context, thread);
	if (td_tick_put_off(thread, signal, context))
		return;
	if (info->si_signo == SIGSYS && info->si_code > 0)
		signal->info.si_call_addr = td_pointer(thread->pc);

	if (td_is_pause_request(info)) {
		td_pause(thread, context);
	} else if (td_is_fault(info) && (is_blocked || is_ignored || is_default)) {
		die(thread, signal, context);
	} else if (is_blocked) {
		td_signal_hold(thread, info);
	} else if (is_default) {
		// The first process of a pid namespace is spared a signal that it does not handle.
		if (!(bit & TD_CRASH_SIGNALS))
			td_signal_send_again(thread, info);
		else if (thread->pid != 1 || info->si_code > 0)
			die(thread, signal, context);
	} else if (!is_ignored && !run_handler(thread, &action, signal, context)) {
		if (info->si_signo == SIGSEGV) {
			die(thread, signal, context);
			return;
		}
		signal->info = (siginfo_t){ .si_signo = SIGSEGV, .si_code = SI_KERNEL };
		td_signal_deliver(thread, signal, context);
	}
}

static _Noreturn void finish_return(struct td_guest_thread *thread,
				    const struct td_signal_context *saved)
{
	td_context_save(saved, thread, TD_LOADED_BOTH);
	thread->flags = (thread->flags & FLAGS_RESTORED) | TD_PLAIN_FLAGS;
	thread->pc = td_context_address(saved);
	thread->blocked_faults = saved->mask & TD_FAULT_SIGNALS;
	thread->ticks.mark = thread->cursor;
	set_stack(thread, saved->stack);
	td_redispatch();
}

// The kernel restores the vector registers and the mask, from a frame that leads back to us.
long td_sigreturn(struct td_guest_thread *thread, struct td_system_call *call)
{
	// finish_return() runs as if called, on the stack below this.
	_Alignas(16) struct {
		uint64_t padding, return_address;
		struct td_signal_context context, saved;
	} own;
	if (!td_peek(&own.saved, thread->registers[TD_RSP], sizeof(own.saved))) {
		// It faults there, as it should.
		thread->pc = 0;
		td_redispatch();
	}
	own.context = own.saved;
	own.context.mask &= ~TD_FAULT_SIGNALS;
	td_sys(SYS_sigaltstack, 0, &own.context.stack);
	greg_t *values = own.context.machine.gregs;
	values[REG_RIP] = (greg_t)finish_return;
	values[REG_RSP] = (greg_t)&own.return_address;
	values[REG_RDI] = (greg_t)thread;
	values[REG_RSI] = (greg_t)&own.saved;
	values[REG_EFL] = TD_PLAIN_FLAGS;
	td_context_use_own_segment(&own.context);
	return td_program_syscall(call, (uintptr_t)&own.context);
}
