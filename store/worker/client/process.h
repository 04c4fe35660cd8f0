// Starting and ending one worker process.
#pragma once

#include <stdint.h>
#include <sys/types.h>

#include "base/error.h"
#include "store/worker/protocol/confinement.h"

// Runs this program again as "tracedepot worker", and gives the other end of its channel. With a
// `memory_bytes` of 0, or under a sanitizer, its memory has no limit.
TD_MUST_USE struct td_error *td_process_start(uint64_t memory_bytes, pid_t *ret_pid, int *ret_fd);

// Says how a worker that closed its channel ended. It must still be stopped.
TD_RETURNS_ERROR struct td_error *td_process_explain_death(pid_t pid);

// Kills and reaps it.
void td_process_stop(pid_t pid);

// Warns of what the kernel does not offer to confine workers.
void td_process_log_sandbox_gaps(void);
