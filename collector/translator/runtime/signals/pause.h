// Threads stand still, with the program's registers in their slots, while the recorder copies
// their process's memory: see protocol.h.
#pragma once

#include "collector/translator/runtime/signals/context.h"

// Copies the program's auxiliary vector, before it can overwrite that.
void td_pause_init(const uint64_t *auxiliary);

bool td_is_pause_request(const siginfo_t *info);
// For a call such as sigwait(), which has returned this signal: whether it took a request.
bool td_pause_was_taken(const struct td_guest_thread *thread, long number);
// Sends a request to the calling thread.
void td_pause_soon(const struct td_guest_thread *thread);

// In the handler. Afterwards the thread goes on as if no signal had come. It does not return in a
// process that has crashed.
void td_pause(struct td_guest_thread *thread, const struct td_signal_context *context);

// Whether another thread has crashed. Then this one must do nothing that can be seen: an exit of
// its own would replace the crash.
bool td_process_has_crashed(const struct td_guest_thread *thread);

// In the handler, before the thread dies of `info`. It returns only to the first thread that does.
void td_pause_at_crash(struct td_guest_thread *thread, const siginfo_t *info,
		       const struct td_signal_context *context);
