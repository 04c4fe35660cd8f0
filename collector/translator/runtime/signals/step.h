// Runs one of the program's instructions where it is, under the trap flag. That is slow, and exact
// whatever the instruction: one that uses %gs, a far branch, one that Zydis does not know, or none.
// Code that is not 64-bit runs where it is too, and is not traced.
#pragma once

#include "collector/translator/runtime/signals/context.h"

// The one at the thread's `pc`.
_Noreturn void td_step_natively(struct td_guest_thread *thread);

// For the signal handler. The first sends the thread off. The second takes it back at any signal,
// and returns whether that is for the program.
void td_step_begin(struct td_guest_thread *thread, struct td_signal_context *context);
bool td_step_end(struct td_guest_thread *thread, const siginfo_t *info,
		 const struct td_signal_context *context);
