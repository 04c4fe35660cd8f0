// Limits on memory. The kernel's are higher than the program believes, by what the run-time maps.
#pragma once

#include "collector/translator/runtime/syscalls/syscalls.h"

// `shared_bytes` is the size of the recorder's segment.
void td_rlimits_init(uint64_t shared_bytes);
// As the recording begins. False, with nothing changed, if a hard limit is in the way.
bool td_rlimits_raise(void);
// For a program that is to run untraced.
void td_rlimits_lower(void);

td_syscall_handler td_rlimit;
