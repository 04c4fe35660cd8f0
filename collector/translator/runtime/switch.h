// The ways between translated code, the run-time's C and the kernel, in switch.S.
//
// In translated code the registers are the program's, but for two: %r11 is the cursor, and %r10 is
// scratch. The program's values of those are in its struct td_guest_thread.
#pragma once

#include "collector/translator/runtime/thread.h"

// Translated code jumps to these. The first takes a struct td_link in %r10. The others take the
// target of a branch there, with %rcx spilled.
extern const char td_enter[], td_indirect_missed[], td_return_unmatched[];

// Drops the C stack, and goes on at the thread's `pc`.
_Noreturn void td_redispatch(void);
// From the last look for a signal until the jump into the cache. It can be begun again.
extern const char td_resume[], td_resume_end[];

// Goes to the program's own code, as from a system call: %rcx says where, and %r11 gets the flags.
_Noreturn void td_go_native(const struct td_guest_thread *thread);

// Raises SIGILL, so that the handler acts with the whole context in its hands.
_Noreturn void td_call_handler(void);

#define TD_SYSCALL_BYTES 2

struct td_system_call {
	long number;
	uint64_t arguments[6];
};

// Makes a call for the program, with its other registers and with `stack`, as a debugger or
// LeakSanitizer expects to find them. It is not made once the thread has a signal: see `outcome`.
long td_program_syscall(const struct td_system_call *call, uint64_t stack);
// A signal that comes from the first of these to the second sends the thread to the third.
extern const char td_syscall_guard[], td_syscall_instruction[], td_syscall_put_off[];

// The same for fork or clone, with signals blocked. The child calls td_thread_begin().
long td_program_clone(const struct td_system_call *call, uint64_t stack,
		      struct td_guest_thread *child);
// Sets *is_free, if it is not NULL, once the stack is no longer needed.
_Noreturn void td_exit_thread(long status, atomic_bool *is_free);

// The calls that td_own_syscall(), td_exit_thread() and the handler's return make lie in between.
extern const char td_own_calls[], td_own_calls_end[], td_handler_return[];
extern const char td_copy_instruction[], td_copy_end[];

struct td_vectors {
	uint8_t bytes[16][16];
};

void td_save_vectors(struct td_vectors *vectors);
void td_restore_vectors(const struct td_vectors *vectors);

// What the assembly calls.

struct td_link;

_Noreturn void td_start(uint64_t *base);
// Returns where to go on in the cache. `link` may be NULL or TD_MISSED.
uint64_t td_dispatch(struct td_guest_thread *thread, struct td_link *link);
_Noreturn void td_thread_begin(struct td_guest_thread *thread, uint64_t stack);
