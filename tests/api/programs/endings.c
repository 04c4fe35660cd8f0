// Ways to end, each in a function that main calls through `fail`. The first argument names it.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

static volatile int sink;

void trap(void)
{
	__builtin_trap();
}

void aborted(void)
{
	abort();
}

void overflow(void)
{
	volatile char room[1000];
	overflow();
}

void past_the_file(void)
{
	sink = *(char *)mmap(NULL, 1, PROT_READ, MAP_SHARED, memfd_create("empty", 0), 0);
}

void with_signals_blocked(void)
{
	sigset_t all;
	sigfillset(&all);
	sigprocmask(SIG_BLOCK, &all, NULL);
	*(volatile int *)0 = 0;
}

void step(void)
{
	sink++;
}

void killed(void)
{
	for (int i = 0; i < 12345; i++)
		step();
	long number = SYS_kill;
	__asm__ volatile("syscall" : "+a"(number) : "D"(getpid()), "S"(SIGKILL) : "rcx", "r11");
}

void hang(void)
{
	for (;;)
		;
}

void hang_after_a_branch(void)
{
	if (!sink)
		for (;;)
			sink++;
}

void hang_in_a_call(void)
{
	pause();
}

void fail(const char *how)
{
	((void (*)(void))dlsym(RTLD_DEFAULT, how))();
}

int main(int argc, char **argv)
{
	fail(argv[1]);
}
