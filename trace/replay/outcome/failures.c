#include "trace/replay/outcome/failures.h"

#include "base/text.h"
#include "trace/replay/outcome/hangs.h"

const char *td_failure_kind_name(enum td_failure_kind kind)
{
	static const char *const names[] = { "check",	  "crash", "exception", "panic",
					     "sanitizer", "hang",  "exit" };
	return names[kind];
}

const char *td_related_role_name(enum td_related_role role)
{
	static const char *const names[] = { "free", "allocation", "race" };
	return names[role];
}

struct td_error *td_moment_read(const struct td_replay_thread *thread, uint64_t index,
				struct td_moment *moment)
{
	moment->thread = *thread;
	moment->index = td_thread_clamp(thread, index);
	moment->stack.limit = TD_MAX_FAILURE_FRAMES;
	TD_TRY(td_backtrace_at(thread, moment->index, &moment->stack));
	const struct td_backtrace_frame *frames = moment->stack.frames.items;
	size_t own = 0;
	while (own < moment->stack.frames.count && !frames[own].is_own)
		own++;
	moment->frame = own < moment->stack.frames.count ? own : 0;
	return NULL;
}

void td_failure_deinit(struct td_failure *failure)
{
	free(failure->message);
	td_backtrace_deinit(&failure->at.stack);
	td_vec_each (related, &failure->related)
		td_backtrace_deinit(&related->at.stack);
	td_vec_free(&failure->related);
}

struct td_error *td_failures_find(struct td_trace *trace, struct td_tests *tests,
				  struct td_trace *const *baselines, size_t baseline_count,
				  struct td_failures *failures)
{
	(void)baselines, (void)baseline_count;
	TD_TRY(td_hangs_find(trace, tests, failures));
	const struct td_recording *recording = &trace->bundle.recording;
	if (failures->total || !recording->signal || recording->timed_out)
		return NULL;
	struct td_replay_thread thread;
	TD_TRY(td_trace_main_thread(trace, &thread));
	TD_TRY(td_vec_push(&failures->list, (struct td_failure){ TD_FAILURE_CRASH, TD_NONE }));
	failures->total++;
	struct td_failure *failure = td_vec_last(&failures->list);
	TD_TRY_ALLOC(failure->message, td_format("killed by %s", recording->signal));
	return td_moment_read(&thread, thread.instructions, &failure->at);
}

void td_failures_deinit(struct td_failures *failures)
{
	td_vec_each (failure, &failures->list)
		td_failure_deinit(failure);
	td_vec_free(&failures->list);
}
