// Follows what the program maps, to know what is code and which file it is from.
#pragma once

#include "collector/translator/runtime/syscalls/syscalls.h"

td_syscall_handler td_brk, td_mmap, td_munmap, td_mremap, td_mprotect;

// The kernel's own break lies after the run-time, where it has no room.
void td_heap_init(uint64_t start);

// These need the lock.

// Pages have been mapped. `fd` is -1 without a file.
void td_memory_add(struct td_guest_thread *thread, uint64_t start, uint64_t end, int protection,
		   bool is_shared, int fd, uint64_t offset);
void td_memory_add_vdso(struct td_guest_thread *thread, uint64_t address);
// The stack that has `address` has been made executable.
void td_memory_add_stack(uint64_t address);
// From now on, any code may be written to, whatever its protection.
void td_memory_distrust(void);
