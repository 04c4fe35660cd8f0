// What programs do to a recorder. The first argument names the function to run.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include "branches.c"

static char **arguments;
static volatile int ticks;
static sigjmp_buf escape;

// The instruction at the label `culprit_NAME` faults, in the middle of a block.
#define FAULT(name, before, instruction)                                                      \
	void name(void)                                                                       \
	{                                                                                     \
		__asm__ volatile("xor %eax, %eax; push %rax; pop %rax\n" before "\n"          \
				 ".globl culprit_" #name "; culprit_" #name ":\n" instruction \
				 "\n inc %eax; push %rax; pop %rax; ud2");                    \
	}

FAULT(store, "", "mov %eax, (%rax)")
FAULT(load, "", "add (%rax), %ecx")
FAULT(absolute, "", "movabs 8, %eax")
FAULT(vector, "", "movdqu (%rax), %xmm0")
FAULT(divide, "", "div %eax")
FAULT(illegal, "", "ud2")
FAULT(unknown, "", "vpaddd %zmm0, %zmm1, %zmm2")
FAULT(breakpoint, "", "int3")
FAULT(copy, "mov %rax, %rdi; mov $9, %ecx", "rep stosb")
FAULT(call_null, "", "call *%rax")
FAULT(call_through_null, "", "call *(%rax)")
FAULT(return_to_null, "push %rax", "ret")
FAULT(call_without_stack, "mov %rax, %rsp", "call work")

void echo(void)
{
	for (char **word = arguments; *word; word++)
		puts(*word);
	for (char **variable = environ; *variable; variable++)
		puts(*variable);
	for (int fd = 0; fd < 64; fd++)
		putchar(dup2(fd, fd) < 0 ? '-' : 'o');
	for (int c; (c = getchar()) != EOF;)
		fputc(c, stderr);
	exit(3);
}

static void on_tick(int signal)
{
	ticks++;
}

void calm(void)
{
	work(20000);
}

// Every other time, a second handler runs inside this one.
static void on_alarm(int signal)
{
	if (ticks++ % 3)
		raise(SIGUSR1);
}

void storm(void)
{
	signal(SIGUSR1, on_tick);
	signal(SIGALRM, on_alarm);
	setitimer(ITIMER_REAL, &(struct itimerval){ { 0, 200 }, { 0, 200 } }, NULL);
	calm();
}

void call_handler(void)
{
	void (*volatile handler)(int) = on_tick;
	signal(SIGUSR1, handler);
	handler(0);
	raise(SIGUSR1);
}

static void on_fault(int signal)
{
	siglongjmp(escape, 1);
}

void survive(void)
{
	signal(SIGSEGV, on_fault);
	signal(SIGFPE, on_fault);
	void (*const faults[])(void) = { store, divide, call_null };
	for (volatile int i = 0; i < 3; i++)
		if (!sigsetjmp(escape, 1))
			faults[i]();
}

static void *worker(void *name)
{
	pthread_setname_np(pthread_self(), name);
	work(100);
	if (!strcmp(name, "doomed"))
		store();
	return NULL;
}

void threads(void)
{
	for (char **name = arguments + 2; *name; name++) {
		pthread_t thread;
		pthread_create(&thread, NULL, worker, *name);
		pthread_join(thread, NULL);
	}
}

void libraries(void)
{
	for (char **path = arguments + 2; *path; path++) {
		void *library = dlopen(*path, RTLD_NOW);
		((void (*)(void))dlsym(library, "entry"))();
		dlclose(library);
	}
}

void generated(void)
{
	void *code = mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC,
			  MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	((void (*)(void))memcpy(code, "\x90\xc3", 2))();
	work(10);
}

void forks(void)
{
	if (!fork())
		store();
	wait(NULL);
	work(10);
}

static void *idle(void *unused)
{
	for (;;)
		pause();
}

void threads_after_fork(void)
{
	pthread_create(&(pthread_t){ 0 }, NULL, idle, NULL);
	if (fork())
		wait(NULL);
	else
		threads();
}

void replace(void)
{
	execv(arguments[2], arguments + 3);
	perror("exec");
}

void bad_exec(void)
{
	execv(arguments[0], (char **)8);
	perror("exec");
}

void spin(void)
{
	puts("spinning");
	fflush(stdout);
	for (;;)
		work(1000);
}

static void *kill_soon(void *unused)
{
	while (!sink)
		usleep(1000);
	usleep(atoi(arguments[2]));
	kill(getpid(), SIGKILL);
	return NULL;
}

void killed(void)
{
	pthread_create(&(pthread_t){ 0 }, NULL, kill_soon, NULL);
	spin();
}

int main(int argc, char **argv)
{
	arguments = argv;
	((void (*)(void))dlsym(RTLD_DEFAULT, argv[1]))();
	return 0;
}
