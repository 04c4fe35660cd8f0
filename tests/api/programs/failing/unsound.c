// What sanitizers report. The first argument picks one.
#include <limits.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

int *volatile kept, shared, is_written;

static void release(int *block) {
	free(block); // free
}

static void *race(void *unused) {
	shared = 1; // race
	__atomic_store_n(&is_written, 1, __ATOMIC_RELAXED);
	return NULL;
}

int main(int argc, char **argv) {
	kept = malloc(4); // allocation
	if (!strcmp(argv[1], "leak"))
		return kept = NULL, 0;
	release(kept);
	release(malloc(4));
	if (!strcmp(argv[1], "use"))
		return *kept; // use
	if (!strcmp(argv[1], "again"))
		free(kept); // again
	if (!strcmp(argv[1], "overflow"))
		return INT_MAX + argc; // overflow
	pthread_t thread;
	pthread_create(&thread, NULL, race, NULL);
	while (!__atomic_load_n(&is_written, __ATOMIC_RELAXED))
		;
	shared = 2; // again in another thread
	return pthread_join(thread, NULL);
}
