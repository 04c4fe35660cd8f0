// Usage: crowd KIND COUNT. Runs many branches, threads or processes, and exits with 3.
#define _GNU_SOURCE
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

static volatile unsigned state = 1;

static void *step(void *unused)
{
	for (int i = 0; i < 4; i++)
		if ((state = state * 1103515245 + 12345) & 0x10000)
			state++;
	return unused;
}

static void in_child(const char *kind)
{
	long flags = strcmp(kind, "namespaces") ? 0 : CLONE_NEWUSER | CLONE_NEWPID;
	long pid = syscall(SYS_clone, flags | SIGCHLD, 0, 0, 0, 0);
	if (pid < 0)
		exit(77);
	if (!pid) {
		step(NULL);
		if (!strcmp(kind, "killed"))
			kill(getpid(), SIGKILL);
		_exit(0);
	}
	wait(NULL);
}

int main(int argc, char **argv)
{
	int is_work = !strcmp(argv[1], "work");
	for (int left = atoi(argv[2]); left; left--) {
		pthread_t thread;
		if (is_work)
			step(NULL);
		else if (strcmp(argv[1], "threads"))
			in_child(argv[1]);
		else if (!pthread_create(&thread, NULL, step, NULL))
			pthread_join(thread, NULL);
	}
	return 3;
}
