#include "base/cores.h"

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>

unsigned td_core_count(void)
{
	cpu_set_t cores;
	return sched_getaffinity(0, sizeof(cores), &cores) ? 1 : (unsigned)CPU_COUNT(&cores);
}

struct loop {
	td_turn_taker *take;
	void *context;
	size_t count;
	atomic_size_t next;
};

struct runner {
	struct loop *loop;
	unsigned number;
	pthread_t thread;
	struct td_error *error;
};

static void *run(void *argument)
{
	struct runner *runner = argument;
	struct loop *loop = runner->loop;
	for (size_t turn; !runner->error && (turn = loop->next++) < loop->count;)
		runner->error = loop->take(loop->context, runner->number, turn);
	loop->next = loop->count;
	return NULL;
}

struct td_error *td_parallel_for(size_t count, unsigned threads, td_turn_taker *take, void *context)
{
	struct loop loop = { take, context, count };
	TD_AUTO_FREE struct runner *runners = NULL;
	TD_TRY_ALLOC(runners, calloc(TD_MAX(threads, 1U), sizeof(*runners)));
	runners->loop = &loop;
	// If a thread cannot start, the others do its share.
	unsigned started = 1;
	for (; started < threads && started < count; started++) {
		runners[started] = (struct runner){ &loop, started };
		if (pthread_create(&runners[started].thread, NULL, run, &runners[started]) != 0)
			break;
	}
	run(runners);
	struct td_error *err = runners->error;
	while (--started) {
		pthread_join(runners[started].thread, NULL);
		if (err)
			td_error_free(runners[started].error);
		else
			err = runners[started].error;
	}
	return err;
}
