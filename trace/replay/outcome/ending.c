#include "trace/replay/outcome/ending.h"

#define MAX_FRAMES 30
#define MAX_LINES 10
#define MAX_THREADS 64

static bool is_the_ending(const struct td_ending *ending, const struct td_wait *wait)
{
	return wait->at.thread.id == ending->thread.id &&
	       (!wait->goroutine || wait->goroutine->state == TD_GOROUTINE_RUNNING);
}

// In a deadlock, these tell more than the main thread.
static struct td_error *read_others(struct td_trace *trace, struct td_ending *ending)
{
	TD_TRY(td_waits_read(trace, MAX_THREADS, &ending->waits));
	td_vec_each (wait, &ending->waits.list)
		if (!is_the_ending(ending, wait) && ending->others.count < MAX_THREADS)
			TD_TRY(td_vec_push(&ending->others, wait));
	return NULL;
}

struct td_error *td_ending_read(struct td_trace *trace, struct td_ending *ending)
{
	TD_TRY(td_trace_main_thread(trace, &ending->thread));
	uint64_t last = td_thread_index(&ending->thread, -1);
	ending->stack.limit = MAX_FRAMES;
	TD_TRY(td_backtrace_at(&ending->thread, last, &ending->stack));
	ending->lines.count = MAX_LINES;
	ending->lines.wants_system = td_last_lines_need_system(trace);
	TD_TRY(td_last_lines_at(&ending->thread, last, &ending->lines));
	return read_others(trace, ending);
}

void td_ending_deinit(struct td_ending *ending)
{
	td_backtrace_deinit(&ending->stack);
	td_last_lines_deinit(&ending->lines);
	td_waits_deinit(&ending->waits);
	td_vec_free(&ending->others);
}
