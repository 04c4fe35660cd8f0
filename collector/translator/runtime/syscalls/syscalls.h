// The program's system calls. Most go to the kernel as they are.
#pragma once

#include "collector/translator/runtime/switch.h"

// Makes the one at the thread's `pc`, and moves on to `next` unless a signal has put it off.
void td_syscall(struct td_guest_thread *thread, uint64_t next);

static inline long td_pass(struct td_guest_thread *thread, struct td_system_call *call)
{
	return td_program_syscall(call, thread->registers[TD_RSP]);
}

// Those that the run-time takes part in have this form. They may change `call`.
typedef long td_syscall_handler(struct td_guest_thread *thread, struct td_system_call *call);

td_syscall_handler td_clone, td_exit, td_exit_group, td_ptrace; // tasks.c
td_syscall_handler td_kill;					// debugged.c
td_syscall_handler td_mlockall, td_seccomp;
