// Signals. The kernel gives them to the run-time's handler, on a stack of its own, which passes
// them on once the program's state is known: at once at a point, and else by stepping to the next
// one.
#pragma once

#include "collector/translator/runtime/signals/context.h"
#include "collector/translator/runtime/switch.h"

#define TD_SIGNAL_BIT(number) (UINT64_C(1) << ((number)-1))
// The run-time depends on these, and on seeing every crash, so the kernel never has them blocked.
#define TD_FAULT_SIGNALS                                                          \
	(TD_SIGNAL_BIT(SIGILL) | TD_SIGNAL_BIT(SIGTRAP) | TD_SIGNAL_BIT(SIGBUS) | \
	 TD_SIGNAL_BIT(SIGFPE) | TD_SIGNAL_BIT(SIGSEGV))
// It handles these even while their action is the default, to note which thread they end.
#define TD_CRASH_SIGNALS (TD_FAULT_SIGNALS | TD_SIGNAL_BIT(SIGABRT) | TD_SIGNAL_BIT(SIGSYS))

// actions.c

// Takes over the actions and the mask that the program was started with.
void td_signals_init(struct td_guest_thread *thread);
// Has the kernel do what the program's action calls for.
void td_action_install(int number, const struct td_action *action);
void td_signals_reset_handlers(struct td_guest_thread *thread);
// Before an exec, the kernel gets what the program has blocked and ignored; after a failed one,
// not.
void td_signals_expose(struct td_guest_thread *thread, bool is_exposed);

// The signals that it holds stay pending in the kernel, or else come back to be held again.
void td_signals_return_held(struct td_guest_thread *thread);
// For good: the kernel gets the program's actions, alternate stack and `mask`.
void td_signals_hand_back(struct td_guest_thread *thread, uint64_t mask);

// Until the second, nothing may fault. False, with nothing changed, if the thread has a signal
// already.
bool td_signals_block(struct td_guest_thread *thread, uint64_t *ret_mask);
void td_signals_unblock(struct td_guest_thread *thread, uint64_t mask);

long td_sigaction(struct td_guest_thread *thread, struct td_system_call *call);
long td_sigprocmask(struct td_guest_thread *thread, struct td_system_call *call);
// For any call that may wait for a signal or ask for one: the kernel has the held ones meanwhile.
long td_pass_with_held(struct td_guest_thread *thread, struct td_system_call *call);
long td_sigtimedwait(struct td_guest_thread *thread, struct td_system_call *call);
// For the calls that wait under another mask.
long td_wait_with_mask(struct td_guest_thread *thread, struct td_system_call *call);

// handler.c

void td_handle_signal(int number, siginfo_t *info, struct td_signal_context *context);
// Sends the thread again what was kept from it, and is no longer blocked.
void td_signals_release_held(struct td_guest_thread *thread);
void td_signal_hold(struct td_guest_thread *thread, const siginfo_t *info);
void td_signal_send_again(const struct td_guest_thread *thread, const siginfo_t *info);

// ticks.c

// In the handler, for each signal that is about to be delivered: gives `context` its mask, and
// returns whether the signal will come again later instead.
bool td_tick_put_off(struct td_guest_thread *thread, struct td_signal *signal,
		     struct td_signal_context *context);
// Whenever translated code has run: lets ticks in again if it is time.
void td_ticks_check(struct td_guest_thread *thread);
// A system call has the program's own mask.
void td_ticks_before_call(struct td_guest_thread *thread);
void td_ticks_after_call(struct td_guest_thread *thread, long number, long result);

// frame.c

// In the handler, with the program's state in `thread`: does what the kernel would have done.
void td_signal_deliver(struct td_guest_thread *thread, struct td_signal *signal,
		       struct td_signal_context *context);
// Whether it is the recorder's, or came only because the kernel never blocks or ignores its kind.
// A call that it interrupts is made again.
bool td_signal_is_unseen(const struct td_guest_thread *thread, const struct td_signal *signal);
long td_sigaltstack(struct td_guest_thread *thread, struct td_system_call *call);
// It returns only if it is put off.
long td_sigreturn(struct td_guest_thread *thread, struct td_system_call *call);

static inline bool td_is_fault(const siginfo_t *info)
{
	return TD_SIGNAL_BIT(info->si_signo) & TD_FAULT_SIGNALS && info->si_code > 0;
}

// Whether such a fault is reported after its instruction, as a breakpoint is, or `int $4`.
static inline bool td_is_trap(const siginfo_t *info, uint64_t trap_number)
{
	enum { OVERFLOW_TRAP = 4 };
	return info->si_signo == SIGTRAP || trap_number == OVERFLOW_TRAP;
}
