#include "service/recording/signals.h"

#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "base/macros.h"

static atomic_bool pending, from_keyboard;
static atomic_int last;

static void note(int number, siginfo_t *info, void *context)
{
	(void)context;
	if (number == SIGPIPE)
		return;
	from_keyboard = info->si_code == SI_KERNEL && number != SIGHUP;
	last = number;
	pending = true;
}

void td_signals_catch(void)
{
	static const int numbers[] = { SIGTERM, SIGINT, SIGHUP, SIGQUIT, SIGPIPE };
	const struct sigaction action = { .sa_sigaction = note,
					  .sa_flags = SA_SIGINFO | SA_RESTART };
	for (size_t i = 0; i < TD_COUNT(numbers); i++) {
		struct sigaction old;
		if (sigaction(numbers[i], NULL, &old) == 0 && old.sa_handler != SIG_IGN)
			sigaction(numbers[i], &action, NULL);
	}
	// While it is ignored, the kernel throws the command's exit status away.
	signal(SIGCHLD, SIG_DFL);
}

const atomic_bool *td_signals_pending(void)
{
	return &pending;
}

int td_signals_take(bool *ret_from_keyboard)
{
	if (!atomic_exchange(&pending, false))
		return 0;
	*ret_from_keyboard = from_keyboard;
	return last;
}

void td_exit_as(int wait_status)
{
	if (WIFEXITED(wait_status))
		exit(WEXITSTATUS(wait_status));
	int number = WTERMSIG(wait_status);
	fflush(NULL);
	prctl(PR_SET_DUMPABLE, 0);
	signal(number, SIG_DFL);
	sigset_t set;
	sigemptyset(&set);
	sigaddset(&set, number);
	sigprocmask(SIG_UNBLOCK, &set, NULL);
	raise(number);
	// The first process of a container cannot kill itself.
	exit(128 + number);
}
