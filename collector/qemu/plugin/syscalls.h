// Watches the guest's system calls for what changes its code, its signal handlers or its threads.
#pragma once

#include <stdint.h>

void td_syscalls_register(uint64_t plugin_id);
