// Takes other branches for other arguments. Tests find lines by the names in their comments.
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static volatile int sink;
static const char *options;

static int has(int option)
{
	return strchr(options, option) != NULL;
}

static inline __attribute__((always_inline)) void inlined(int flag)
{
	if (flag)	  // inlined
		sink = 5; // inlined body
}

static void first(int flag)
{
	// edit
	if (flag)		  // first
		sink = getppid(); // first body
	if (flag)		  // again
		sink = 2;	  // again body
}

static void second(int flag)
{
	sink = getppid();
	inlined(flag);
}

static int recurse(int depth)
{
	if (!depth) // recurse
		return 0;
	return recurse(depth - 1) + 1;
}

static int compare(const void *a, const void *b)
{
	return *(const int *)a - *(const int *)b;
}

static void sort(int factor)
{
	int numbers[32];
	for (int i = 0; i < 32; i++)
		numbers[i] = i * factor % 32;
	qsort(numbers, 32, sizeof(int), compare);
}

static void handle(int number)
{
	sink = number;
}

static void *work(void *unused)
{
	first(has('t'));
	return unused;
}

int main(int argc, char **argv)
{
	options = argv[argc - 1];
	signal(SIGUSR1, handle);
	first(has('1'));
	sort(1 + 12 * has('q'));
	kill(getpid(), SIGUSR1 * has('s'));
	recurse(3 + has('r'));
	second(has('2'));
	pthread_t thread;
	pthread_create(&thread, NULL, work, NULL);
	pthread_join(thread, NULL);
	kill(getpid(), SIGABRT * has('k'));
	return 0;
}
