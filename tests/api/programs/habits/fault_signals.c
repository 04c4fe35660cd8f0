// Signals that a fault could have raised, and that were sent instead. The kernel never has them
// blocked or ignored for a translated program.
#include "habits.h"

#include <sys/signalfd.h>
#include <time.h>

static const int faults[] = { SIGILL, SIGTRAP, SIGBUS, SIGFPE, SIGSEGV };
static volatile int taken[NSIG];

static void take(int signal)
{
	taken[signal]++;
}

static sigset_t block_all(void)
{
	sigset_t all;
	sigfillset(&all);
	sigprocmask(SIG_BLOCK, &all, NULL);
	return all;
}

static void show_mask(void)
{
	sigset_t mask;
	sigprocmask(SIG_BLOCK, NULL, &mask);
	SHOW(*(long *)&mask);
}

HABIT(sigsuspend_and_signalfd_get_them)
{
	sigset_t all = block_all(), none = { 0 };
	struct signalfd_siginfo info;
	int fd = signalfd(-1, &all, SFD_NONBLOCK);
	for (int i = 0; i < sizeof(faults) / sizeof(*faults); i++) {
		handle(faults[i], take, 0);
		raise(faults[i]);
		TRY(sigsuspend(&none));
		raise(faults[i]);
		TRY(read(fd, &info, sizeof(info)));
		SHOW(taken[info.ssi_signo]);
	}
	show_mask();
}

static void *await_any(void *all)
{
	TRY(sigwaitinfo(all, NULL));
	return NULL;
}

HABIT(a_waiting_thread_gets_one_that_is_sent_to_the_process)
{
	sigset_t all = block_all();
	kill(getpid(), SIGBUS);
	pthread_join(start(await_any, &all), NULL);
}

static timer_t timer_for(int signal)
{
	timer_t timer;
	timer_create(CLOCK_MONOTONIC, &(struct sigevent){ .sigev_signo = signal }, &timer);
	return timer;
}

static void arm(timer_t timer, long ns)
{
	timer_settime(timer, 0, &(struct itimerspec){ .it_value.tv_nsec = ns }, NULL);
}

HABIT(one_that_is_ignored_or_blocked_ends_no_sleep)
{
	signal(SIGTRAP, SIG_IGN);
	arm(timer_for(SIGTRAP), 2000000);
	TRY(usleep(10000));
	block_all();
	arm(timer_for(SIGILL), 2000000);
	TRY(usleep(10000));
}

// Some come just as the run-time's handler begins or ends.
HABIT(one_that_comes_with_another_signal_leaves_the_mask_alone)
{
	timer_t timer = timer_for(SIGSEGV);
	handle(SIGSEGV, take, 0);
	handle(SIGUSR1, take, 0);
	for (int i = 0; i < 2000; i++) {
		arm(timer, 1 + i * 10);
		raise(SIGUSR1);
		while (taken[SIGSEGV] <= i)
			;
	}
	SHOW(taken[SIGUSR1]);
	show_mask();
}

HABIT(one_that_comes_as_a_thread_starts)
{
	timer_t timer = timer_for(SIGFPE);
	handle(SIGFPE, take, SA_RESTART);
	for (int i = 0; i < 100; i++) {
		arm(timer, 1 + i * 1000);
		pthread_join(start(getppid, NULL), NULL);
		while (taken[SIGFPE] <= i)
			;
	}
	show_mask();
}
