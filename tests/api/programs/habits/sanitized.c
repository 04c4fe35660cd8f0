// One fault for each sanitizer, if there is an argument.
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

static volatile int shared = 0x7ffffffe;
static int is_faulty;

static void *work(void *unused)
{
	char *volatile memory = malloc(8);
	if (is_faulty) {
		shared++;
		((volatile char *)memory)[8] = 0;
	} else {
		free(memory);
	}
	return memory = NULL;
}

int main(int argc, char **argv)
{
	pthread_t threads[2];
	is_faulty = argc > 1;
	for (int i = 0; i < 2; i++)
		pthread_create(&threads[i], NULL, work, NULL);
	for (int i = 0; i < 2; i++)
		pthread_join(threads[i], NULL);
	puts("done");
}
