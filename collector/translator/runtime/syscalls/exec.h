// An exec starts the run-time anew, with the arguments and the environment that the program is to
// get.
#pragma once

#include "collector/translator/runtime/syscalls/syscalls.h"

extern uint32_t td_segment; // the recorder's

td_syscall_handler td_exec;

// Starts the recorder's command, or returns a negated errno. With a `refusal`, it runs untraced.
long td_exec_command(struct td_guest_thread *thread, uint64_t argv, uint64_t envp,
		     const char *refusal);

// Gives the trace a warning: the program's path, `what` and `why`.
void td_report_untraced(struct td_guest_thread *thread, const char *path, const char *what,
			const char *why);
// One that it runs untraced from its start.
void td_exec_report(struct td_guest_thread *thread, const char *path, const char *refusal);
