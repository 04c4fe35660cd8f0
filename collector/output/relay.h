// Stands between a command and a pipe or a socket that it writes to, and logs what passes.
//
// The relay is a process of its own, which lasts until the last writer has gone. So a daemon that
// the command leaves behind is neither waited for nor cut off. If the reader goes, writers get
// EPIPE.
#pragma once

#include "base/error.h"
#include "collector/output/log.h"

// `target_fd` is a pipe or a stream socket, or -1 to pass nothing on. `log` is in a shared mapping.
// Gives one of the same kind for the command, and a descriptor for td_relay_flush().
TD_MUST_USE struct td_error *td_relay_start(int target_fd, struct td_output_log *log,
					    uint32_t stream, int *ret_command_fd,
					    int *ret_control_fd);

// Waits until what has been written so far is passed on, but not long for a reader that is stuck.
void td_relay_flush(int control_fd);
