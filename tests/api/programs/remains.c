// Ways to crash or hang that leave known values behind. The first argument picks one.
#define _GNU_SOURCE
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#define MIB ((size_t)1 << 20)

int counter = 1;
char *heap, *withheld, *sparse, *sealed;
char untouched[MIB];
const char *const relocated = "constant";
__thread int own = 5;
static volatile int ready;

static void fault(void)
{
	*(volatile int *)0x1234 = 1;
}

static void registers(void)
{
	static const unsigned char bytes[32] = "0123456789abcdefghijklmnopqrstuv";
	if (__builtin_cpu_supports("avx"))
		__asm__ volatile("vmovdqu %0, %%ymm9" : : "m"(bytes));
	__asm__ volatile(
		"movdqu %0, %%xmm3; fld1; fldz\n"
		".set value, 0x100\n"
		".irp name, rax, rbx, rcx, rdx, rsi, rdi, rbp, r8, r9, r10, r11, r12, r13, r14, r15\n"
		"mov $value, %%\\name; .set value, value + 1\n"
		".endr\n"
		"cmp %%rax, %%rax; stc\n"
		".globl faulting; faulting: mov %%r10, (%%r11)"
		:
		: "m"(bytes));
}

static void *sleeper(void *unused)
{
	sigset_t all;
	sigfillset(&all);
	pthread_sigmask(SIG_BLOCK, &all, NULL);
	volatile long mark = own = 11;
	__sync_fetch_and_add(&ready, 1);
	poll(NULL, 0, -1);
	_exit(33);
}

static void *signal_waiter(void *unused)
{
	sigset_t all;
	sigfillset(&all);
	sigdelset(&all, SIGTERM);
	pthread_sigmask(SIG_BLOCK, &all, NULL);
	__sync_fetch_and_add(&ready, 1);
	_exit(sigwaitinfo(&all, NULL));
}

static void *spinner(void *unused)
{
	__sync_fetch_and_add(&ready, 1);
	__asm__ volatile("mov $0x5151, %r10; mov $0x5252, %r11; 1: test %r10, %r10; jnz 1b");
}

static void start_threads(void)
{
	void *(*const all[])(void *) = { sleeper, signal_waiter, spinner };
	for (int i = 0; i < 3; i++)
		pthread_create(&(pthread_t){ 0 }, NULL, all[i], NULL);
	while (ready < 3)
		usleep(1000);
}

static void among_threads(void)
{
	start_threads();
	fault();
}

static void finish(int number)
{
	// Were the others woken, they would have ended the process by now.
	usleep(100000);
	puts("ended in peace");
	exit(0);
}

static void hang(void)
{
	signal(SIGTERM, finish);
	start_threads();
	puts("hanging");
	fflush(stdout);
	pause();
	_exit(34);
}

static void *crash_at_once(void *unused)
{
	ready = gettid();
	fault();
}

// It exits as soon as the other thread waits for the recorder, which it does with SIGSEGV blocked.
static void before_an_exit(void)
{
	pthread_create(&(pthread_t){ 0 }, NULL, crash_at_once, NULL);
	while (!ready)
		continue;
	char path[64], text[4096] = "";
	sprintf(path, "/proc/self/task/%d/status", ready);
	for (int fd = open(path, O_RDONLY); pread(fd, text, sizeof(text) - 1, 0) > 0;)
		if (strtoul(strstr(text, "SigBlk:") + 7, NULL, 16) >> (SIGSEGV - 1) & 1)
			_exit(0);
	pause();
}

static void children(int count)
{
	for (counter = 100; counter < 100 + count; counter++) {
		if (!fork())
			abort();
		wait(NULL);
	}
}

static void child(void)
{
	children(1);
	exit(1);
}

static void many_children(void)
{
	children(20);
	exit(1);
}

static void expected_death(void)
{
	children(1);
	exit(0);
}

static char *map(size_t size)
{
	return mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE,
		    -1, 0);
}

static void mappings(void)
{
	sparse = map(MIB << 20);
	madvise(sparse, MIB << 20, MADV_NOHUGEPAGE);
	strcpy(sparse + (MIB << 12), "far in");
	withheld = strcpy(map(MIB), "withheld");
	madvise(withheld, MIB, MADV_DONTDUMP);
	sealed = strcpy(map(4096), "sealed");
	mprotect(sealed, 4096, PROT_READ);
	fault();
}

static void large(void)
{
	volatile long local = 0x1122334455667788;
	sparse = memset(malloc(8 * MIB), 1, 8 * MIB);
	fault();
}

int main(int count, char **words)
{
#define WAY(name)           \
	{                   \
#name, name \
	}
	static const struct {
		const char *name;
		void (*run)(void);
	} ways[] = { WAY(fault),	  WAY(registers), WAY(abort),	      WAY(among_threads),
		     WAY(hang),		  WAY(child),	  WAY(many_children), WAY(expected_death),
		     WAY(before_an_exit), WAY(mappings),  WAY(large) };
	counter = 2;
	own = 7;
	// It is in no file.
	asprintf(&heap, "hunter%d-secret", 1000 + counter);
	for (size_t i = 0; i < sizeof(ways) / sizeof(*ways); i++)
		if (!strcmp(words[1], ways[i].name))
			ways[i].run();
	return 2;
}
