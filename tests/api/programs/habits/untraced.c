// What the translator cannot record, and must let run.
#include "habits.h"

#include <sys/ptrace.h>
#include <sys/user.h>

// far_call(argument, code) runs `code` as 32-bit code, on a stack that it can address.
__asm__(".lcomm low_stack, 65536\n"
	"far_call: push %rbx; mov %rsp, %rbx; mov $low_stack + 65000, %esp\n"
	"	mov %esi, (%rsp); movl $0x23, 4(%rsp); lcall *(%rsp)\n"
	"	mov %rbx, %rsp; pop %rbx; ret\n"
	".code32\n"
	"count32: xor %eax, %eax; 1: inc %eax; dec %edi; jnz 1b; lret\n"
	"getpid32: mov $20, %eax; int $0x80; inc %eax; dec %eax; lret\n"
	"await32: cmp %edi, %ss:signals; jb await32; mov %edi, %eax; lret\n"
	"fault32: ud2; mov $9, %eax; lret\n"
	".code64");

int far_call(int argument, const char *code);
extern const char count32[], getpid32[], await32[], fault32[];
volatile int signals;

static void count(int signal)
{
	signals++;
}

static void skip(int signal, siginfo_t *info, ucontext_t *context)
{
	SHOW(context->uc_mcontext.gregs[REG_CSGSFS] & 0xffff);
	SHOW(info->si_addr == fault32);
	context->uc_mcontext.gregs[REG_RIP] += 2;
}

void traced_again(void)
{
	puts("back");
}

void calls_32_bit_code(void)
{
	SHOW(far_call(1000, count32));
	IN_CHILD(SHOW(far_call(0, getpid32) == getpid()));
	IN_CHILD(far_call(0, fault32));
	handle(SIGILL, skip, SA_SIGINFO);
	SHOW(far_call(0, fault32));
	handle(SIGALRM, count, SA_RESTART);
	alarm_in(500, 500);
	SHOW(far_call(5, await32));
	alarm_in(0, 0);
	// Without this signal, it is stepped.
	signal(SIGSYS, SIG_IGN);
	SHOW(far_call(100, count32));
	traced_again();
}

void debugs_its_child(void)
{
	pid_t child = fork();
	if (!child) {
		handle(SIGUSR1, count, 0);
		if (!ptrace(PTRACE_TRACEME, 0, 0, 0))
			raise(SIGSTOP);
		raise(SIGUSR1);
		__asm__("int3");
		_exit(signals);
	}
	int status;
	while (waitpid(child, &status, 0) > 0 && WIFSTOPPED(status)) {
		struct user_regs_struct registers;
		ptrace(PTRACE_GETREGS, child, 0, &registers);
		SHOW(WSTOPSIG(status));
		SHOW(dladdr((void *)registers.rip, &(Dl_info){ 0 }));
		ptrace(PTRACE_CONT, child, 0, WSTOPSIG(status) == SIGUSR1 ? SIGUSR1 : 0);
	}
	SHOW(status);
	traced_again();
	exit(!WIFEXITED(status));
}
