#include "trace/replay/outcome/ending.h"

#include "base/text.h"

#define MAX_FRAMES 30
#define MAX_LINES 10
#define MAX_THREADS 64
// How deep under the system's code another thread's own frame is looked for.
#define MAX_OTHER_FRAMES 100

static const char *find_callee(const struct td_backtrace_frame *frames, size_t caller)
{
	for (size_t i = caller; i--;)
		if (frames[i].function && !td_text_equal(frames[i].module, frames[caller].module))
			return frames[i].function;
	return NULL;
}

// Adds nothing for a thread that had left own code, as one that exited has.
static struct td_error *add_other(struct td_ending *ending, const struct td_replay_thread *thread)
{
	TD_CLEANUP(td_backtrace_deinit) struct td_backtrace stack = { .limit = MAX_OTHER_FRAMES };
	TD_TRY(td_backtrace_at(thread, thread->instructions - 1, &stack));
	const struct td_backtrace_frame *frames = stack.frames.items;
	size_t own = 0;
	while (own < stack.frames.count && !frames[own].is_own)
		own++;
	if (own == stack.frames.count || td_text_equal(frames[0].function, "_exit"))
		return NULL;
	return td_vec_push(&ending->others, (struct td_whereabouts){ thread->tid, frames[own],
								     find_callee(frames, own) });
}

// In a deadlock, these tell more than the main thread. Of many, the newest are likeliest to live.
static struct td_error *read_others(struct td_trace *trace, struct td_ending *ending)
{
	TD_AUTO_VEC struct td_replay_threads threads = { 0 };
	TD_TRY(td_trace_threads(trace, &threads));
	ending->threads = threads.count;
	ending->examined_threads = TD_MIN(threads.count, (size_t)MAX_THREADS);
	for (size_t i = threads.count - ending->examined_threads; i < threads.count; i++)
		if (threads.items[i].id != ending->thread.id && threads.items[i].instructions)
			TD_TRY(add_other(ending, &threads.items[i]));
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
	td_vec_free(&ending->others);
}
