// Prints the address of each instruction that a program runs on the real processor. One that
// faults has not run.
#include <signal.h>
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
	unsigned long long begun = 0;
	while (waitpid(child, &status, 0) > 0 && WIFSTOPPED(status)) {
		siginfo_t info;
		struct user_regs_struct registers;
		ptrace(PTRACE_GETSIGINFO, child, 0, &info);
		ptrace(PTRACE_GETREGS, child, 0, &registers);
		if (begun && info.si_signo == SIGTRAP)
			printf("%llu\n", begun);
		long passed =
			info.si_signo != SIGTRAP || info.si_code == SI_KERNEL ? info.si_signo : 0;
		begun = passed ? 0 : registers.rip;
		ptrace(PTRACE_SINGLESTEP, child, 0, passed);
	}
	printf("%llu\n", begun);
	return WIFEXITED(status) ? WEXITSTATUS(status) : 1;
}
