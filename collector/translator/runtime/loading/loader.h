// Puts the program and its interpreter in memory, on the stack that the kernel made for the
// run-time.
#pragma once

#include "collector/translator/runtime/thread.h"

// What the kernel leaves on the stack.
struct td_start_stack {
	uint64_t *base; // the number of arguments
	char **argv, **envp;
	uint64_t *auxiliary;
};

struct td_start_stack td_start_stack_read(uint64_t *base);
// 0 if there is none of that type.
uint64_t td_auxiliary_value(const struct td_start_stack *stack, uint64_t type);

// Sets the thread up to begin. `path` is what the program was started by.
bool td_load_program(struct td_guest_thread *thread, int fd, const char *path,
		     const struct td_start_stack *stack);
