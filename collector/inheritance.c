#include "collector/inheritance.h"

#include <stddef.h>
#include <sys/syscall.h>
#include <unistd.h>

void td_inheritance_save(struct td_inheritance *ret)
{
	*ret = (struct td_inheritance){ 0 };
	ret->has_limits = getrlimit(RLIMIT_NOFILE, &ret->open_files) == 0 &&
			  getrlimit(RLIMIT_MEMLOCK, &ret->locked_memory) == 0;
	sigprocmask(SIG_SETMASK, NULL, &ret->blocked);
	for (int number = 1; number < NSIG; number++) {
		struct sigaction action;
		if (sigaction(number, NULL, &action) == 0 && action.sa_handler == SIG_IGN)
			sigaddset(&ret->ignored, number);
	}
}

void td_inheritance_restore(const struct td_inheritance *inheritance)
{
	if (inheritance->has_limits) {
		setrlimit(RLIMIT_NOFILE, &inheritance->open_files);
		setrlimit(RLIMIT_MEMLOCK, &inheritance->locked_memory);
	}
	for (int number = 1; number < NSIG; number++)
		signal(number, sigismember(&inheritance->ignored, number) == 1 ? SIG_IGN : SIG_DFL);
	// sigprocmask() would leave out the two signals that the C library keeps for itself.
	syscall(SYS_rt_sigprocmask, SIG_SETMASK, &inheritance->blocked, NULL, NSIG / 8);
}
