// Reaches probe() by every kind of path. Only calls that mean to be are tail calls.
#include <setjmp.h>
#include <signal.h>
#include <stdlib.h>
#include <ucontext.h>
#include <unistd.h>

#define REAL extern "C" __attribute__((noinline))
#define INLINED static inline __attribute__((always_inline))

static volatile int sink, one = 1;

// A merged call has no line, and GDB would show the one before.
REAL __attribute__((nomerge)) void probe()
{
	sink++;
}

// Keeps the call before it from being a tail call.
#define STAY() (sink++)
#define PROBE() (probe(), STAY())

INLINED void inner()
{
	PROBE();
}

INLINED void outer()
{
	inner();
	STAY();
}

REAL void inlining()
{
	outer();
	STAY();
}

REAL void tail_callee()
{
	PROBE();
}

static void (*volatile pointer)() = tail_callee;

REAL void tail_caller()
{
	STAY();
	pointer();
}

REAL int compare(const void *, const void *)
{
	PROBE();
	return 0;
}

REAL void through_the_plt()
{
	int pair[2] = {};
	qsort(pair, 2, sizeof(int), compare);
	PROBE();
}

REAL __attribute__((cold)) void unlikely()
{
	PROBE();
}

REAL void split()
{
	if (one) {
		unlikely();
		PROBE();
	}
	PROBE();
}

struct Guard {
	__attribute__((always_inline)) ~Guard()
	{
		PROBE();
	}
};

REAL void clean_up(int depth)
{
	Guard guard;
	if (!depth)
		throw 1;
	clean_up(depth - 1);
}

REAL void catch_midway(int depth)
{
	if (depth == 3 * one) {
		try {
			catch_midway(depth - 1);
		} catch (int) {
			PROBE();
		}
	} else if (depth) {
		catch_midway(depth - 1);
	} else {
		clean_up(3 * one);
	}
	PROBE();
}

REAL void rethrow(int depth)
{
	try {
		if (!depth)
			throw 1;
		rethrow(depth - 1);
	} catch (int) {
		PROBE();
		if (depth < 2)
			throw;
	}
	PROBE();
}

static sigjmp_buf buffer;

REAL void jump_midway(int depth)
{
	if (depth == 3 * one) {
		if (sigsetjmp(buffer, 0)) {
			PROBE();
			return;
		}
	}
	if (!depth)
		siglongjmp(buffer, 1);
	jump_midway(depth - 1);
	PROBE();
}

REAL void on_signal(int number)
{
	PROBE();
	if (number == SIGUSR1)
		kill(getpid(), SIGUSR2);
	if (number == SIGHUP || number == SIGSEGV)
		siglongjmp(buffer, 1);
	PROBE();
}

static int *volatile nowhere;

REAL void fault()
{
	STAY();
	*nowhere = 1;
	STAY();
}

REAL void signals()
{
	static char room[1 << 16];
	stack_t alternate = { room, 0, sizeof(room) };
	sigaltstack(&alternate, nullptr);
	struct sigaction action = {};
	action.sa_handler = on_signal;
	sigaction(SIGUSR1, &action, nullptr);
	action.sa_flags = SA_ONSTACK;
	sigaction(SIGUSR2, &action, nullptr);
	sigaction(SIGHUP, &action, nullptr);
	kill(getpid(), SIGUSR1);
	PROBE();
	if (!sigsetjmp(buffer, 1))
		kill(getpid(), SIGHUP);
	PROBE();
	sigaction(SIGSEGV, &action, nullptr);
	if (!sigsetjmp(buffer, 1))
		fault();
	PROBE();
}

static ucontext_t scheduler, task;

REAL void coroutine()
{
	for (;;) {
		PROBE();
		swapcontext(&task, &scheduler);
	}
}

REAL void switching()
{
	static char room[1 << 16];
	getcontext(&task);
	task.uc_stack = { room, 0, sizeof(room) };
	makecontext(&task, coroutine, 0);
	for (int i = 0; i < 50; i++)
		swapcontext(&scheduler, &task);
	STAY();
}

int main(int argc, char **)
{
	if (argc > 1) {
		switching();
		PROBE();
		return 0;
	}
	inlining();
	tail_caller();
	through_the_plt();
	through_the_plt();
	split();
	catch_midway(5 * one);
	rethrow(3 * one);
	jump_midway(5 * one);
	signals();
	PROBE();
	return 0;
}
