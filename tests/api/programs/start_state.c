// Writes what it started with into the file that its argument names.
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

enum { FDS = 64 };

extern char **environ;

int main(int argc, char **argv)
{
	int flags[FDS];
	for (int fd = 0; fd < FDS; fd++)
		flags[fd] = fcntl(fd, F_GETFL);
	FILE *out = fopen(argv[argc - 1], "w");
	if (!out)
		return 1;
	for (int fd = 0; fd < FDS; fd++)
		if (flags[fd] >= 0)
			fprintf(out, "descriptor %d %o\n", fd,
				flags[fd] & (O_ACCMODE | O_APPEND | O_NONBLOCK));

	sigset_t blocked;
	sigprocmask(SIG_SETMASK, NULL, &blocked);
	for (int number = 1; number <= SIGSYS; number++) {
		struct sigaction action;
		if (sigaction(number, NULL, &action) == 0 && action.sa_handler == SIG_IGN)
			fprintf(out, "ignored %d\n", number);
		if (sigismember(&blocked, number))
			fprintf(out, "blocked %d\n", number);
	}
	struct rlimit limit;
	for (int resource = 0; getrlimit(resource, &limit) == 0; resource++)
		fprintf(out, "limit %d %lu %lu\n", resource, limit.rlim_cur, limit.rlim_max);
	for (char **variable = environ; *variable; variable++)
		fprintf(out, "variable %s\n", *variable);
	fprintf(out, "umask %o\ngroup %d\nsession %d\n", umask(0), getpgrp(), getsid(0));
	return fclose(out) != 0;
}
