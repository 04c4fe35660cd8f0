// The signals of a process that stands in for its command. The state is the whole process's.
#pragma once

#include <stdatomic.h>
#include <stdbool.h>

// From now on SIGTERM, SIGINT, SIGHUP and SIGQUIT are noted, and SIGPIPE and SIGXFSZ do no harm.
// One that is ignored stays so.
void td_signals_catch(void);

// Whether it is one of the four that are noted.
bool td_signal_asks_to_end(int number);

// Stops this process as SIGTSTP, SIGTTIN or SIGTTOU does by default. Returns once it is continued.
void td_signals_stop_by(int number);

// Is called in a signal handler.
typedef void td_signal_receiver(int number, bool is_from_keyboard);

// As if that signal had been caught.
void td_signals_note(int number, bool is_from_keyboard);
// Signals are no longer noted, but given to `new_receiver`. So is one that is pending.
void td_signals_divert(td_signal_receiver *new_receiver);

// Set from when a signal arrives until it is taken.
const atomic_bool *td_signals_pending(void);

// Returns the last signal and forgets it, or returns 0. A key such as Ctrl-C signals the command
// too.
int td_signals_take(bool *ret_from_keyboard);
