// A thread's registers as the kernel lays them out for a signal.
#pragma once

#include <sys/ucontext.h>

#include "collector/translator/runtime/thread.h"

// The kernel's ucontext, whose mask is shorter than libc's.
struct td_signal_context {
	uint64_t flags, link;
	stack_t stack;
	mcontext_t machine;
	uint64_t mask;
};

static inline uint64_t td_context_address(const struct td_signal_context *context)
{
	return (uint64_t)context->machine.gregs[REG_RIP];
}

// Takes the registers and the flags. %r10 and %r11 are the program's only if they are in `loaded`.
void td_context_save(const struct td_signal_context *context, struct td_guest_thread *thread,
		     unsigned loaded);
// Gives it the program's registers, flags and `pc`.
void td_context_load(struct td_signal_context *context, const struct td_guest_thread *thread);
void td_context_use_own_segment(struct td_signal_context *context);
// The thread will go on in td_redispatch().
void td_context_redispatch(struct td_signal_context *context, const struct td_guest_thread *thread);
