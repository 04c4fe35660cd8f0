// /proc/PID/exe, which to the kernel is the run-time, and to the program must be the program.
#pragma once

#include "collector/translator/runtime/syscalls/syscalls.h"

extern char td_self_path[PATH_MAX];

// `fd` is the program's file.
void td_self_init(int fd);
// The file that a path stands for, if it is such a link; else NULL.
const char *td_self_resolve(const struct td_guest_thread *thread, int dir_fd, const char *path);

// The second is for calls that open a path or ask about it.
td_syscall_handler td_readlink, td_follow_path;
