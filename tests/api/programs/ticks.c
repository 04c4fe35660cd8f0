// Works and makes system calls under a timer whose next tick is there before a handler ends.
//
// Usage: ticks HOW. With "slow" and "posix" the handler waits for that tick. With the others it is
// so by itself, where passing on a signal takes longer than the timer's period.
#include <setjmp.h>
#include <signal.h>
#include <string.h>
#include <sys/time.h>
#include <time.h>
#include <unistd.h>

#define SLOW_US 150
#define FAST_US 7

static volatile int ticks, rounds;
static sigjmp_buf restart;

static void set_timer(long first_us, long then_us)
{
	setitimer(ITIMER_REAL, &(struct itimerval){ { 0, then_us }, { 0, first_us } }, NULL);
}

static void await_next(int signal)
{
	ticks++;
	for (sigset_t pending = { 0 }; !sigismember(&pending, signal);)
		sigpending(&pending);
}

static void set_again(int signal)
{
	set_timer(1, 0);
	await_next(signal);
}

static void count(int signal)
{
	ticks++;
}

static void jump(int signal)
{
	ticks++;
	siglongjmp(restart, 1);
}

static void begin(const char *how)
{
	if (!strcmp(how, "posix")) {
		timer_t timer;
		signal(SIGRTMIN, await_next);
		timer_create(CLOCK_MONOTONIC, &(struct sigevent){ .sigev_signo = SIGRTMIN },
			     &timer);
		timer_settime(timer, 0, &(struct itimerspec){ { 0, SLOW_US * 1000 }, { 0, 1 } },
			      NULL);
	} else if (!strcmp(how, "slow")) {
		signal(SIGALRM, await_next);
		set_timer(1, SLOW_US);
	} else if (!strcmp(how, "once")) {
		signal(SIGALRM, set_again);
		set_timer(1, 0);
	} else {
		sigaction(SIGALRM,
			  &(struct sigaction){ .sa_handler = strcmp(how, "jump") ? count : jump,
					       .sa_flags = strcmp(how, "nested") ? 0 : SA_NODEFER },
			  NULL);
		set_timer(1, FAST_US);
	}
}

int main(int argc, char **argv)
{
	if (!sigsetjmp(restart, 1))
		begin(argv[1]);
	for (; ticks < 100 || rounds < 100; rounds++) {
		for (volatile int i = 0; i < 1000; i++)
			;
		getppid();
	}
	// A tick must still end a call that waits.
	if (strcmp(argv[1], "jump"))
		pause();
	_exit(0);
}
