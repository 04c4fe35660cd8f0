// What a debugger must find its way through. The first argument picks a scene. With -DLIBRARY, this
// is the library that the program calls. Tests find lines by their comments, and some loops must
// stay on one line.
// clang-format off
#include <pthread.h>
#include <semaphore.h>
#include <setjmp.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define REAL __attribute__((noipa))
#define INLINED static inline __attribute__((always_inline))

int scale(int value);
int apply(int (*function)(int), int value);

#ifdef LIBRARY
REAL int scale(int value)
{
	int scaled = value * 3; // scale
	return scaled + 1;
}

REAL int apply(int (*function)(int), int value)
{
	int result = function(value);
	return result + scale(result);
}
#else
volatile long sink = 7;
__thread const char *role;

REAL int fibonacci(int n)
{
	if (n < 2)
		return n; // leaf
	int first = fibonacci(n - 1); // first
	int second = fibonacci(n - 2); // second
	sink++;
	return first + second;
}

INLINED void count(int *total, int rounds)
{
	for (int i = 0; i < rounds; i++) {
		sink += *total; // count
		*total += sink & 1;
	}
}

REAL int twice(int value)
{
	sink++; // twice
	return 2 * value;
}

REAL int hand_on(int value)
{
	sink++;
	return twice(value + 1);
}

REAL int keep(int *value)
{
	return *value;
}

REAL int tour(int rounds)
{
	char room[rounds];
	int total = scale(rounds); // tour
	total += scale(total); // again
	total += fibonacci(3); // recursion
	count(&total, rounds); // inlined
	total += hand_on(total); // tail
	total += apply(twice, total); // callback
	memset(room, 1, (unsigned)rounds);
	for (int i = 0; i < rounds; i++) total += twice(i);
	return keep(&total) + room[0];
}

REAL void loops(int rounds)
{
	int total = 0;
	sink++; // loops
	for (int i = 0; i < rounds; i++) sink += i; // plain
	for (int i = 0; i < rounds; i++) sink += twice(i); // calling
	count(&total, rounds); // counting
	sink += fibonacci(27); // deep
	sink++; // done
}

static jmp_buf back;

REAL void on_signal(int number)
{
	sink += number; // handler
}

REAL void escape(void)
{
	longjmp(back, 1);
}

REAL void detours(void)
{
	signal(SIGUSR1, on_signal);
	raise(SIGUSR1); // raise
	if (!setjmp(back)) // setjmp
		escape(); // escape
	sink++; // landed
}

static sem_t turns[3];

REAL void take_turn(long who)
{
	sink += who; // turn
}

REAL void *play(void *argument)
{
	long who = (long)argument;
	for (int round = 0; round < 2; round++) {
		sem_wait(&turns[who]);
		// Threads are ordered by their timestamps, which a system call brings.
		usleep(1);
		take_turn(who); // take
		usleep(1); // taken
		sem_post(&turns[(who + 1) % 3]);
	}
	return NULL;
}

REAL void relay(void)
{
	pthread_t threads[2];
	for (long i = 0; i < 3; i++)
		sem_init(&turns[i], 0, !i);
	for (long i = 0; i < 2; i++)
		pthread_create(&threads[i], NULL, play, (void *)(i + 1));
	play(0);
	for (long i = 0; i < 2; i++)
		pthread_join(threads[i], NULL);
	sink++; // joined
}

REAL void *wait_forever(void *label)
{
	role = label;
	sem_post(&turns[0]);
	for (;;)
		pause();
	return label;
}

REAL int fault(int *nowhere, const char *label)
{
	int offset = scale(13); // before
	return nowhere[offset] + *label; // fault
}

REAL void crash(int depth)
{
	pthread_t thread;
	sem_init(&turns[0], 0, 0);
	pthread_create(&thread, NULL, wait_forever, "waiter");
	sem_wait(&turns[0]);
	sink = 99;
	sink += fault(NULL, "label") + depth;
}

REAL void raise_again(int number)
{
	signal(number, SIG_DFL);
	raise(number);
}

int main(int argc, char **argv)
{
	const char *scene = argv[1];
	if (!strcmp(scene, "handled"))
		signal(SIGSEGV, raise_again);
	if (!strcmp(scene, "tour"))
		tour(argc);
	else if (!strcmp(scene, "loops"))
		loops(atoi(argv[2]));
	else if (!strcmp(scene, "detours"))
		detours();
	else if (!strcmp(scene, "relay"))
		relay();
	else
		crash(5);
	abort();
}
#endif
