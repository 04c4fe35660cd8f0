// Splits `record` in two, so that a trace outlives a SIGKILL.
//
// Test runners kill the process that they started, its group, or all its descendants. That process
// becomes the front, which only passes signals on and waits for a status. The work is done by the
// recorder, which is nobody's descendant, and leaves the session once it has forked the command.
// The state is the whole process's.
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "base/error.h"

// Returns in the recorder, or with an error in the only process. The front ends as the recorder's
// exit() or td_front_exit_as() says, or as `lost_status`, from waitpid(), if the recorder dies.
// Needs td_signals_catch(), and no other thread.
//
// The front's signals then arrive as if they were the recorder's. Its death cuts a wait short,
// and starts a countdown: first an upload is cancelled, and later the recorder ends.
TD_MUST_USE struct td_error *td_front_split(int lost_status);

// Waits until what the front has been sent so far has arrived. Does nothing without a front.
void td_front_catch_up(void);

bool td_front_is_gone(void);

// For a recorder that stays in the session: it takes a group of its own. Returns the one that it
// has left, or 0.
pid_t td_front_leave_group(void);

// When the front stops, a shell takes the terminal back, and a command that has yet to stop would
// steal what is typed next. So while a command is watched, the front puts off Ctrl-Z until
// td_front_follow_stop() says that the command has stopped.
void td_front_watch_command(bool is_watched);
bool td_front_wants_to_stop(void);
void td_front_follow_stop(void);

// Ends `record` as a status from waitpid() says, but leaves no core file.
_Noreturn void td_front_exit_as(int wait_status);
