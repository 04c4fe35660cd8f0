// Works and makes system calls under a fast timer, whose next tick is there before a handler ends.
// That is so, by itself, where passing on a signal takes longer than the timer's period.
//
// Usage: ticks [posix]
#include <signal.h>
#include <sys/time.h>
#include <time.h>
#include <unistd.h>

#define PERIOD_US 80

static volatile int ticks;

static void on_tick(int signal)
{
	ticks++;
	for (sigset_t pending = { 0 }; !sigismember(&pending, signal);)
		sigpending(&pending);
}

int main(int argc, char **argv)
{
	timer_t timer;
	signal(SIGALRM, on_tick);
	timer_create(CLOCK_MONOTONIC, NULL, &timer);
	if (argc > 1)
		timer_settime(timer, 0, &(struct itimerspec){ { 0, PERIOD_US * 1000 }, { 0, 1 } },
			      NULL);
	else
		setitimer(ITIMER_REAL, &(struct itimerval){ { 0, PERIOD_US }, { 0, 1 } }, NULL);
	while (ticks < 100) {
		for (volatile int i = 0; i < 1000; i++)
			;
		getppid();
	}
}
