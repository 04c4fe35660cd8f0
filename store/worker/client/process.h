// Starting and ending one worker process.
#pragma once

#include <stdint.h>
#include <sys/types.h>

#include "base/error.h"

// A sanitizer maps terabytes of shadow memory, which would count against any limit.
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
#define TD_SANITIZED 1
#elif defined(__has_feature)
#define TD_SANITIZED (__has_feature(address_sanitizer) || __has_feature(thread_sanitizer))
#else
#define TD_SANITIZED 0
#endif

// Runs this program again as "tracedepot worker", and gives the other end of its channel. With a
// `memory_bytes` of 0, or under a sanitizer, its memory has no limit.
TD_MUST_USE struct td_error *td_process_start(uint64_t memory_bytes, pid_t *ret_pid, int *ret_fd);

// Says how a worker that closed its channel ended. It must still be stopped.
TD_RETURNS_ERROR struct td_error *td_process_explain_death(pid_t pid);

// Kills and reaps it.
void td_process_stop(pid_t pid);
