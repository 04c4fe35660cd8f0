#include "service/recording/signals.h"

#include <errno.h>
#include <signal.h>
#include <stddef.h>

#include "base/macros.h"

static atomic_bool pending, from_keyboard;
static atomic_int last;
static _Atomic(td_signal_receiver *) receiver = td_signals_note;

void td_signals_note(int number, bool is_from_keyboard)
{
	from_keyboard = is_from_keyboard;
	last = number;
	pending = true;
}

bool td_signal_asks_to_end(int number)
{
	return number == SIGTERM || number == SIGINT || number == SIGHUP || number == SIGQUIT;
}

void td_signals_stop_by(int number)
{
	struct sigaction action;
	sigaction(number, &(struct sigaction){ .sa_handler = SIG_DFL }, &action);
	sigset_t one, mask;
	sigemptyset(&one);
	sigaddset(&one, number);
	raise(number);
	sigprocmask(SIG_UNBLOCK, &one, &mask);
	sigprocmask(SIG_SETMASK, &mask, NULL);
	sigaction(number, &action, NULL);
}

static void handle(int number, siginfo_t *info, void *context)
{
	(void)context;
	int saved_errno = errno;
	if (td_signal_asks_to_end(number))
		receiver(number, info->si_code == SI_KERNEL && number != SIGHUP);
	errno = saved_errno;
}

void td_signals_catch(void)
{
	static const int numbers[] = { SIGTERM, SIGINT, SIGHUP, SIGQUIT, SIGPIPE, SIGXFSZ };
	const struct sigaction action = { .sa_sigaction = handle,
					  .sa_flags = SA_SIGINFO | SA_RESTART };
	for (size_t i = 0; i < TD_COUNT(numbers); i++) {
		struct sigaction old;
		if (sigaction(numbers[i], NULL, &old) == 0 && old.sa_handler != SIG_IGN)
			sigaction(numbers[i], &action, NULL);
	}
	// While it is ignored, the kernel throws the command's exit status away.
	signal(SIGCHLD, SIG_DFL);
}

void td_signals_divert(td_signal_receiver *new_receiver)
{
	receiver = new_receiver;
	bool is_from_keyboard = false;
	int number = td_signals_take(&is_from_keyboard);
	if (number)
		new_receiver(number, is_from_keyboard);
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
