// Two threads deposit. A deposit is lost if both read the balance before one writes.
#include <assert.h>
#include <pthread.h>

enum { THREADS = 2, DEPOSITS = 10 };

static volatile long balance;

#ifdef LOCKED
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
#define GUARDED(statement) (pthread_mutex_lock(&lock), statement, pthread_mutex_unlock(&lock))
#else
#define GUARDED(statement) (statement)
#endif

static void deposit(long amount)
{
	long seen;
	GUARDED(seen = balance);
	GUARDED(balance = seen + amount);
}

static void *work(void *unused)
{
	for (int i = 0; i < DEPOSITS; i++)
		deposit(1);
	return unused;
}

int main(void)
{
	pthread_t threads[THREADS];
	for (int i = 0; i < THREADS; i++)
		pthread_create(&threads[i], NULL, work, NULL);
	for (int i = 0; i < THREADS; i++)
		pthread_join(threads[i], NULL);
	assert(balance == THREADS * DEPOSITS);
	return 0;
}
