// Prints the address of each instruction that a program runs on the real processor.
#include <stdio.h>
#include <sys/ptrace.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <unistd.h>

int main(int argc, char **argv)
{
	pid_t child = fork();
	if (!child) {
		if (!ptrace(PTRACE_TRACEME, 0, 0, 0))
			execv(argv[1], argv + 1);
		_exit(77);
	}
	int status;
	while (waitpid(child, &status, 0) > 0 && WIFSTOPPED(status) &&
	       WSTOPSIG(status) == SIGTRAP) {
		struct user_regs_struct registers;
		ptrace(PTRACE_GETREGS, child, 0, &registers);
		printf("%llu\n", registers.rip);
		ptrace(PTRACE_SINGLESTEP, child, 0, 0);
	}
	if (WIFSTOPPED(status))
		kill(child, SIGKILL);
	return WIFEXITED(status) ? WEXITSTATUS(status) : 1;
}
