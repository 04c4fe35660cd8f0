// What the program believes of its signals' actions and masks, beside what the kernel is told.
#include "collector/translator/runtime/signals/pause.h"
#include "collector/translator/runtime/signals/signals.h"
#include "collector/translator/runtime/syscalls/syscalls.h"

#define MASK_BYTES sizeof(uint64_t)
#define SA_HAS_RESTORER 0x04000000U
#define SA_EXPOSE_TAG_BITS 0x800U
#define FLAGS_FOR_KERNEL (SA_NOCLDSTOP | SA_NOCLDWAIT | SA_RESTART)
#define KNOWN_FLAGS                                                               \
	(FLAGS_FOR_KERNEL | SA_SIGINFO | SA_ONSTACK | SA_NODEFER | SA_RESETHAND | \
	 SA_HAS_RESTORER | SA_EXPOSE_TAG_BITS)
#define UNBLOCKABLE (TD_SIGNAL_BIT(SIGKILL) | TD_SIGNAL_BIT(SIGSTOP))

static struct td_action for_kernel(int number, const struct td_action *action)
{
	uint64_t bit = TD_SIGNAL_BIT(number);
	bool has_handler = action->handler > (uintptr_t)SIG_IGN;
	if (!has_handler && !(bit & (action->handler ? TD_FAULT_SIGNALS : TD_CRASH_SIGNALS)))
		return *action;
	// The handler reads and writes the program's memory, which may fault.
	return (struct td_action){
		.handler = (uintptr_t)td_handle_signal,
		.flags = (has_handler ? action->flags & FLAGS_FOR_KERNEL : SA_RESTART) |
			 SA_SIGINFO | SA_ONSTACK | SA_NODEFER | SA_HAS_RESTORER,
		.restorer = (uintptr_t)td_handler_return,
		.mask = ~(TD_SIGNAL_BIT(SIGSEGV) | TD_SIGNAL_BIT(SIGBUS)),
	};
}

void td_action_install(int number, const struct td_action *action)
{
	struct td_action installed = for_kernel(number, action);
	td_sys(SYS_rt_sigaction, number, &installed, 0, MASK_BYTES);
}

static uint64_t change_mask(int how, uint64_t mask)
{
	uint64_t old = 0;
	td_sys(SYS_rt_sigprocmask, how, &mask, &old, MASK_BYTES);
	return old;
}

void td_signals_init(struct td_guest_thread *thread)
{
	for (int number = 1; number <= TD_SIGNAL_COUNT; number++) {
		td_sys(SYS_rt_sigaction, number, 0, &thread->actions[number], MASK_BYTES);
		if (TD_SIGNAL_BIT(number) & TD_CRASH_SIGNALS)
			td_action_install(number, &thread->actions[number]);
	}
	thread->blocked_faults = change_mask(SIG_UNBLOCK, TD_FAULT_SIGNALS) & TD_FAULT_SIGNALS;
}

void td_signals_reset_handlers(struct td_guest_thread *thread)
{
	for (int number = 1; number <= TD_SIGNAL_COUNT; number++) {
		struct td_action *action = &thread->actions[number];
		*action = (struct td_action){ action->handler == (uintptr_t)SIG_IGN };
		if (TD_SIGNAL_BIT(number) & TD_CRASH_SIGNALS)
			td_action_install(number, action);
	}
}

void td_signals_return_held(struct td_guest_thread *thread)
{
	for (int number = 1; number <= SIGSEGV; number++) {
		const siginfo_t *info = &thread->held[number];
		if (!(thread->held_faults & TD_SIGNAL_BIT(number)))
			continue;
		thread->held_faults &= ~TD_SIGNAL_BIT(number);
		// Most are for any thread. Only under our own id may one keep its sender.
		if (info->si_code != SI_TKILL)
			td_sys(SYS_rt_sigqueueinfo, td_sys(SYS_gettid), number, info);
		else
			td_signal_send_again(thread, info);
	}
}

static void expose_mask(struct td_guest_thread *thread, bool is_exposed)
{
	if (thread->blocked_faults)
		change_mask(is_exposed ? SIG_BLOCK : SIG_UNBLOCK, thread->blocked_faults);
	if (is_exposed)
		td_signals_return_held(thread);
	thread->signal.mask &= ~TD_FAULT_SIGNALS;
}

long td_pass_with_held(struct td_guest_thread *thread, struct td_system_call *call)
{
	if (!thread->held_faults)
		return td_pass(thread, call);
	expose_mask(thread, true);
	long result = td_pass(thread, call);
	expose_mask(thread, false);
	return result;
}

void td_signals_expose(struct td_guest_thread *thread, bool is_exposed)
{
	for (int number = 1; number <= SIGSEGV; number++) {
		const struct td_action *action = &thread->actions[number];
		if (action->handler != (uintptr_t)SIG_IGN ||
		    !(TD_SIGNAL_BIT(number) & TD_FAULT_SIGNALS))
			continue;
		if (is_exposed)
			td_sys(SYS_rt_sigaction, number, action, 0, MASK_BYTES);
		else
			td_action_install(number, action);
	}
	expose_mask(thread, is_exposed);
}

void td_signals_hand_back(struct td_guest_thread *thread, uint64_t mask)
{
	change_mask(SIG_BLOCK, UINT64_MAX);
	for (int number = 1; number <= TD_SIGNAL_COUNT; number++) {
		const struct td_action *action = &thread->actions[number];
		if (for_kernel(number, action).handler != action->handler)
			td_sys(SYS_rt_sigaction, number, action, 0, MASK_BYTES);
	}
	td_sys(SYS_sigaltstack, &thread->alternate_stack);
	if (thread->has_signal)
		td_signal_send_again(thread, &thread->signal.info);
	td_signals_return_held(thread);
	change_mask(SIG_SETMASK, mask | thread->blocked_faults);
}

bool td_signals_block(struct td_guest_thread *thread, uint64_t *ret_mask)
{
	// A seccomp filter may answer the call that follows with SIGSYS.
	*ret_mask = change_mask(SIG_BLOCK, ~TD_SIGNAL_BIT(SIGSYS));
	if (!thread->has_signal)
		return true;
	// It may have come just now, and taken our mask for the program's.
	thread->signal.mask &= *ret_mask;
	change_mask(SIG_UNBLOCK, TD_FAULT_SIGNALS);
	thread->outcome = TD_CALL_NOT_MADE;
	return false;
}

void td_signals_unblock(struct td_guest_thread *thread, uint64_t mask)
{
	if (!thread->has_signal)
		change_mask(SIG_SETMASK, mask);
	// Even one that came after that test may have come before the change.
	if (thread->has_signal)
		thread->signal.mask = mask;
}

long td_sigaction(struct td_guest_thread *thread, struct td_system_call *call)
{
	int number = (int)call->arguments[0];
	uint64_t new_at = call->arguments[1], old_at = call->arguments[2];
	if (number < 1 || number > TD_SIGNAL_COUNT || call->arguments[3] != MASK_BYTES ||
	    TD_SIGNAL_BIT(number) & UNBLOCKABLE)
		return td_pass(thread, call);
	struct td_action new, installed;
	if (new_at && !td_peek(&new, new_at, sizeof(new)))
		return -EFAULT;
	td_lock(thread);
	struct td_action old = thread->actions[number];
	if (new_at) {
		new.flags &= KNOWN_FLAGS;
		new.mask &= ~UNBLOCKABLE;
		installed = for_kernel(number, &new);
		thread->actions[number] = new;
		call->arguments[1] = (uintptr_t)&installed;
	}
	call->arguments[2] = 0;
	long result = td_pass(thread, call);
	if (result)
		thread->actions[number] = old;
	td_unlock();
	return !result && old_at && !td_poke(old_at, &old, sizeof(old)) ? -EFAULT : result;
}

long td_sigprocmask(struct td_guest_thread *thread, struct td_system_call *call)
{
	uint64_t new_at = call->arguments[1], old_at = call->arguments[2], new = 0, old = 0;
	if (call->arguments[3] != MASK_BYTES || (new_at && !td_peek(&new, new_at, MASK_BYTES)))
		return td_pass(thread, call);
	uint64_t others = new & ~TD_FAULT_SIGNALS, faults = new &TD_FAULT_SIGNALS;
	call->arguments[1] = new_at ? (uintptr_t)&others : 0;
	call->arguments[2] = (uintptr_t)&old;
	long result = td_pass(thread, call);
	if (result)
		return result;
	old |= thread->blocked_faults;
	int how = (int)call->arguments[0];
	if (new_at)
		thread->blocked_faults = how == SIG_SETMASK ? faults :
					 how == SIG_BLOCK   ? thread->blocked_faults | faults :
							      thread->blocked_faults & ~faults;
	return old_at && !td_poke(old_at, &old, MASK_BYTES) ? -EFAULT : 0;
}

long td_sigtimedwait(struct td_guest_thread *thread, struct td_system_call *call)
{
	long result = td_pass_with_held(thread, call);
	if (!td_pause_was_taken(thread, result))
		return result;
	td_pause_soon(thread);
	return -EINTR;
}

static uint64_t find_wait_mask(const struct td_system_call *call)
{
	uint64_t address = 0;
	switch (call->number) {
	case SYS_rt_sigsuspend:
		return call->arguments[0];
	case SYS_ppoll:
		return call->arguments[3];
	case SYS_epoll_pwait:
	case SYS_epoll_pwait2:
		return call->arguments[4];
	default: // these have no register left for its size, so they point to both
		td_peek(&address, call->arguments[5], sizeof(address));
		return address;
	}
}

long td_wait_with_mask(struct td_guest_thread *thread, struct td_system_call *call)
{
	long result = td_pass_with_held(thread, call);
	if (result != -EINTR || !thread->has_signal || thread->outcome != TD_CALL_MADE)
		return result;
	uint64_t address = find_wait_mask(call);
	thread->signal.has_wait_mask =
		address && td_peek(&thread->signal.wait_mask, address, MASK_BYTES);
	return result;
}
