#include "trace/compare/threads.h"

// Tids rise from the pid, and may wrap around.
static uint64_t count_older(const struct td_replay_thread *thread)
{
	td_index_each (
		row, &thread->trace->db,
		"SELECT count(*) FROM threads WHERE pid = ?1 AND (tid < ?1, tid) < (?2 < ?1, ?2)",
		thread->pid, thread->tid)
		return td_index_u64(&row, 0);
	return 0;
}

static const struct td_process *find_process(const struct td_replay_thread *thread,
					     const struct td_bundle *other)
{
	const struct td_bundle *bundle = &thread->trace->bundle;
	for (size_t i = 0; i < TD_MIN(bundle->processes.count, other->processes.count); i++) {
		if (bundle->processes.items[i].pid == thread->pid)
			return &other->processes.items[i];
	}
	return NULL;
}

// A process with fewer threads gives its last. Without such a process, it is the main thread.
struct td_error *td_thread_counterpart(const struct td_replay_thread *thread,
				       struct td_trace *other, struct td_replay_thread *ret)
{
	const struct td_process *process = find_process(thread, &other->bundle);
	bool is_found = false;
	uint64_t tid = 0;
	if (process) {
		uint64_t older = count_older(thread);
		td_index_each (
			row, &other->db,
			"SELECT tid FROM threads WHERE pid = ?1 ORDER BY tid < ?1, tid LIMIT ?2",
			process->pid, older + 1) {
			is_found = true;
			tid = td_index_u64(&row, 0);
		}
	}
	return is_found ? td_trace_thread(other, tid, ret) : td_trace_main_thread(other, ret);
}

struct td_error *td_thread_pair_default(struct td_trace *here, struct td_trace *there,
					struct td_thread_pair *ret)
{
	if (there->bundle.recording.has_failing_tid && !here->bundle.recording.has_failing_tid) {
		TD_TRY(td_trace_main_thread(there, &ret->there));
		return td_thread_counterpart(&ret->there, here, &ret->here);
	}
	TD_TRY(td_trace_main_thread(here, &ret->here));
	return td_thread_counterpart(&ret->here, there, &ret->there);
}
