// What a program inherits of its starter's handling of signals.
#pragma once

#include <signal.h>

struct td_inheritance {
	sigset_t blocked, ignored;
};

void td_inheritance_save(struct td_inheritance *ret);
// Every signal that was not ignored gets its default action. Safe after a fork.
void td_inheritance_restore(const struct td_inheritance *inheritance);
