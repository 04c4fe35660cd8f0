// Two workers. The argument says what the second does: "p" passes, "a" aborts, "h" hangs.
#include <pthread.h>
#include <stdlib.h>

static pthread_mutex_t held = PTHREAD_MUTEX_INITIALIZER;

static void *work(void *argument)
{
	const char *mode = argument;
	if (*mode == 'a')
		abort();
	if (*mode == 'h')
		pthread_mutex_lock(&held);
	return NULL;
}

int main(int argc, char **argv)
{
	pthread_mutex_lock(&held);
	char *modes[] = { "p", argv[argc - 1] };
	for (int i = 0; i < 2; i++) {
		pthread_t thread;
		pthread_create(&thread, NULL, work, modes[i]);
		pthread_join(thread, NULL);
	}
	return 0;
}
