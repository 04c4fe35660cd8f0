// What a program inherits of its starter's handling of signals, and of the limits that a backend
// may raise.
#pragma once

#include <signal.h>
#include <stdbool.h>
#include <sys/resource.h>

struct td_inheritance {
	sigset_t blocked, ignored;
	bool has_limits;
	struct rlimit open_files, locked_memory;
};

void td_inheritance_save(struct td_inheritance *ret);
// Every signal that was not ignored gets its default action. Safe after a fork.
void td_inheritance_restore(const struct td_inheritance *inheritance);
