// Two threads take two locks in opposite orders.
#include <pthread.h>

static pthread_mutex_t first = PTHREAD_MUTEX_INITIALIZER, second = PTHREAD_MUTEX_INITIALIZER;
static pthread_barrier_t both;

static void *forward(void *unused)
{
	pthread_mutex_lock(&first);
	pthread_barrier_wait(&both);
	pthread_mutex_lock(&second); // forward
	return unused;
}

static void *backward(void *unused)
{
	pthread_mutex_lock(&second);
	pthread_barrier_wait(&both);
	pthread_mutex_lock(&first); // backward
	return unused;
}

int main(int argc, char **argv)
{
	pthread_t one, other;
	if (argc > 1)
		for (;;) // forever
			;
	pthread_barrier_init(&both, NULL, 2);
	pthread_create(&one, NULL, forward, NULL);
	pthread_create(&other, NULL, backward, NULL);
	return pthread_join(one, NULL); // join
}
