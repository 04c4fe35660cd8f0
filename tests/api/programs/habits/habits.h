// Things that programs do, and that a recorder could disturb. The first argument names the habit.
// Each prints what it sees, which is the same in every run.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <setjmp.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

#define HABIT(name) void name(void)
#define SHOW(value) printf("%s: %ld\n", #value, (long)(value))
// The result of a call, or minus its errno.
#define TRY(call)                                               \
	({                                                      \
		long result = (long)(call);                     \
		SHOW_AS(#call, result == -1 ? -errno : result); \
	})
#define SHOW_AS(name, value) printf("%s: %ld\n", name, (long)(value))

static char **arguments;

static void reap(pid_t child)
{
	int status = -1;
	while (waitpid(child, &status, __WALL) < 0 && errno == EINTR)
		;
	SHOW(status & ~WCOREFLAG);
}

#define IN_CHILD(statements)          \
	do {                          \
		pid_t child = fork(); \
		if (!child) {         \
			statements;   \
			_exit(0);     \
		}                     \
		reap(child);          \
	} while (0)

static pthread_t start(void *function, void *argument)
{
	pthread_t thread;
	if (pthread_create(&thread, NULL, function, argument))
		puts("no thread");
	return thread;
}

static void handle(int signal, void *handler, int flags)
{
	sigaction(signal, &(struct sigaction){ .sa_sigaction = handler, .sa_flags = flags }, NULL);
}

static void alarm_in(long first_us, long then_us)
{
	setitimer(ITIMER_REAL, &(struct itimerval){ { 0, then_us }, { 0, first_us } }, NULL);
}

static void become(const char *habit)
{
	execl(arguments[0], arguments[0], habit, NULL);
}

int main(int argc, char **argv)
{
	arguments = argv;
	// Some crash, and a recorder that is built with a sanitizer has lowered this already.
	setrlimit(RLIMIT_CORE, &(struct rlimit){ 0 });
	setvbuf(stdout, NULL, _IONBF, 0);
	((void (*)(void))dlsym(RTLD_DEFAULT, argv[1]))();
	return 0;
}
