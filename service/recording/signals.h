// The signals of a process that stands in for its command. The state is the whole process's.
#pragma once

#include <stdatomic.h>
#include <stdbool.h>

// From now on SIGTERM, SIGINT, SIGHUP and SIGQUIT are noted, and SIGPIPE does no harm. One that is
// ignored stays so, and a command that is started later inherits none of this.
void td_signals_catch(void);

// Set from when a signal arrives until it is taken.
const atomic_bool *td_signals_pending(void);

// Returns the last signal and forgets it, or returns 0. A key such as Ctrl-C signals the command
// too.
int td_signals_take(bool *ret_from_keyboard);

// Ends this process as a status from waitpid() says, but leaves no core file.
_Noreturn void td_exit_as(int wait_status);
