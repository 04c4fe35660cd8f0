// Follows execve(). QEMU would hand the new program to the kernel, and so out of the emulator.
#pragma once

#include "collector/qemu/shared.h"

// Takes the call's arguments, and replaces the process with a new QEMU that runs the program. If it
// cannot, it leaves the call to QEMU, and returns the warning that it has noted, or NULL.
struct td_note *td_exec_follow(uint64_t path, uint64_t argv, uint64_t envp);
