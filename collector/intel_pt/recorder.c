#include "collector/intel_pt/recorder.h"

#include <sys/epoll.h>
#include <sys/wait.h>
#include <time.h>

#include "collector/intel_pt/pmu.h"
#include "collector/intel_pt/proc.h"
#include "collector/intel_pt/tracing.h"

// Against a target that makes records or threads as fast as they are read.
#define MAX_PASSES 8

struct td_pt_buffer *td_pt_recorder_find(const struct td_pt_recorder *recorder, bool is_cpu,
					 uint64_t id)
{
	if (is_cpu == (recorder->mode == TD_PER_THREAD))
		return NULL;
	if (!is_cpu) {
		uint32_t index = td_map_get(&recorder->by_tid, id);
		return index == TD_NONE ? NULL : &recorder->buffers.items[index];
	}
	td_vec_each (buffer, &recorder->buffers) {
		if ((uint64_t)buffer->cpu == id)
			return buffer;
	}
	return NULL;
}

static bool is_tracing(const struct td_pt_recorder *recorder, uint64_t tid)
{
	const struct td_pt_buffer *buffer = td_pt_recorder_find(recorder, false, tid);
	return buffer && buffer->rings.page;
}

// Empties the data rings. A record in one can follow from a record that reached another just after
// that was read, so it goes round until all are empty.
static struct td_error *drain_all(struct td_pt_recorder *recorder)
{
	bool found = true;
	for (int pass = 0; found && pass < MAX_PASSES; pass++) {
		found = false;
		td_vec_each (buffer, &recorder->buffers) {
			size_t size = buffer->records.size;
			TD_TRY(td_pt_buffer_drain(buffer));
			found |= buffer->records.size != size;
		}
	}
	return NULL;
}

struct records {
	TD_VEC(struct td_perf_record) list;
};

static struct td_error *gather(const struct td_pt_recorder *recorder, struct td_pt_buffer *buffer,
			       struct records *records)
{
	struct td_bytes bytes = { (const uint8_t *)buffer->records.data, buffer->records.size };
	while (buffer->records_seen < bytes.size) {
		struct td_perf_record record;
		TD_TRY(td_perf_record_next(bytes, &buffer->records_seen, &record));
		TD_TRY(td_perf_record_parse(&record, &recorder->attr));
		TD_TRY(td_vec_push(&records->list, record));
	}
	return NULL;
}

// Brings `tasks` up to date, and lists the threads that were created.
static struct td_error *read_records(struct td_pt_recorder *recorder, struct td_pt_ids *created)
{
	TD_TRY(drain_all(recorder));
	TD_AUTO_VEC struct records records = { 0 };
	td_vec_each (buffer, &recorder->buffers)
		TD_TRY(gather(recorder, buffer, &records));
	td_vec_sort(&records.list, td_perf_record_compare);
	td_vec_each (record, &records.list) {
		if (recorder->mode != TD_KERNEL)
			TD_TRY(td_perf_tasks_apply(&recorder->tasks, record));
		if (record->type == PERF_RECORD_FORK)
			TD_TRY(td_vec_push(&created->list, (int)record->tid));
		recorder->has_unwatched_threads |= record->type == PERF_RECORD_LOST;
		recorder->is_partial |= record->type == PERF_RECORD_AUX &&
					record->aux.flags & PERF_AUX_FLAG_PARTIAL;
	}
	td_vec_each (buffer, &recorder->buffers) {
		buffer->awaits_exec &= !records.list.count;
		TD_TRY(td_pt_buffer_trim(buffer, &recorder->attr, recorder->settings.buffer_bytes,
					 recorder->settings.keeps_whole_run));
	}
	return NULL;
}

static bool needs_events(const struct td_pt_recorder *recorder, pid_t tid)
{
	const struct td_perf_thread *thread = td_perf_tasks_thread(&recorder->tasks, (uint32_t)tid);
	if (recorder->mode == TD_PER_CPU && thread && thread->was_forked)
		return false;
	return td_map_get(&recorder->by_tid, (uint64_t)tid) == TD_NONE;
}

// Traces the threads of a process that runs already, and those that they create meanwhile.
static struct td_error *trace_process(struct td_pt_recorder *recorder, pid_t pid)
{
	pid_t traced = 0;
	for (int pass = 0; pass < MAX_PASSES; pass++) {
		TD_AUTO_VEC struct td_pt_ids tids = { 0 }, created = { 0 };
		TD_TRY(td_pt_list_threads(recorder->system, pid, &tids));
		if (recorder->mode == TD_PER_CPU)
			TD_TRY(read_records(recorder, &created));
		pid_t before = traced;
		td_vec_each (tid, &tids.list) {
			if (!needs_events(recorder, *tid))
				continue;
			struct td_error *err = td_pt_trace_thread(recorder, pid, *tid, 0);
			traced = err ? traced : *tid;
			if (err && err->code != TD_NOT_FOUND)
				return err;
			td_error_free(err);
		}
		if (traced == before)
			break;
	}
	return traced ? td_pt_learn_mappings(recorder->system, pid, traced, &recorder->tasks) :
			NULL;
}

// The new thread has run unwatched, and may have mapped code or made threads in that time.
static struct td_error *catch_up(struct td_pt_recorder *recorder, pid_t tid)
{
	const struct td_perf_thread *thread = td_perf_tasks_thread(&recorder->tasks, (uint32_t)tid);
	if (!thread || is_tracing(recorder, (uint64_t)tid))
		return NULL;
	pid_t pid = (pid_t)thread->pid;
	TD_TRY(td_pt_trace_thread(recorder, pid, tid, 0));
	recorder->has_late_threads = true;
	TD_TRY(td_pt_learn_mappings(recorder->system, pid, tid, &recorder->tasks));
	return trace_process(recorder, pid);
}

// A thread that cannot be traced is no reason to give up the others.
static void follow(struct td_pt_recorder *recorder, pid_t tid)
{
	struct td_error *err = catch_up(recorder, tid);
	if (!err)
		return;
	recorder->has_unwatched_threads = true;
	if (recorder->first_miss)
		td_error_free(err);
	else
		recorder->first_miss = err;
}

static void unwatch(const struct td_pt_recorder *recorder, const struct td_pt_buffer *buffer)
{
	// To close it is not enough while a child that is about to exec has a copy.
	if (buffer->rings.page && !buffer->drain)
		epoll_ctl(recorder->epoll_fd, EPOLL_CTL_DEL, buffer->events.items[0].trace_fd,
			  NULL);
}

// An event hangs up when its task has exited. A thread's rings are then given back at once, as
// locked memory is scarce. A CPU's may still serve the events of other threads.
static struct td_error *retire_exited(struct td_pt_recorder *recorder)
{
	struct epoll_event events[256];
	int count = epoll_wait(recorder->epoll_fd, events, TD_COUNT(events), 0);
	for (int i = 0; i < count; i++) {
		struct td_pt_buffer *buffer = &recorder->buffers.items[events[i].data.u64];
		if (!(events[i].events & EPOLLHUP))
			continue;
		unwatch(recorder, buffer);
		if (recorder->mode == TD_PER_THREAD)
			TD_TRY(td_pt_buffer_stop(buffer));
	}
	return NULL;
}

struct td_error *td_pt_recorder_scan(struct td_pt_recorder *recorder)
{
	if (!recorder->has_unwatched_threads || recorder->is_stopped)
		return NULL;
	TD_CLEANUP(td_map_free) struct td_map scanned = { 0 };
	for (size_t i = 0; i < recorder->tasks.threads.count; i++) {
		struct td_perf_thread thread = recorder->tasks.threads.items[i];
		bool is_traced = recorder->settings.per_cpu || is_tracing(recorder, thread.tid);
		if (thread.has_exited || !is_traced || td_map_get(&scanned, thread.pid) != TD_NONE)
			continue;
		TD_TRY(td_map_put(&scanned, thread.pid, true));
		TD_TRY(td_pt_learn_mappings(recorder->system, (pid_t)thread.pid, (pid_t)thread.tid,
					    &recorder->tasks));
	}
	return NULL;
}

// With a `tid` of 0, all of them.
static struct td_error *stop_buffers(struct td_pt_recorder *recorder, uint64_t tid)
{
	td_vec_each (buffer, &recorder->buffers) {
		if (tid && (uint64_t)buffer->tid != tid)
			continue;
		unwatch(recorder, buffer);
		TD_TRY(td_pt_buffer_stop(buffer));
	}
	recorder->has_unwatched_threads = true;
	recorder->is_stopped |= !tid;
	return NULL;
}

static bool has_command_ended(const struct td_pt_recorder *recorder)
{
	siginfo_t end = { 0 };
	return recorder->is_command &&
	       !waitid(P_PID, (id_t)recorder->pid, &end, WEXITED | WNOHANG | WNOWAIT) && end.si_pid;
}

struct td_error *td_pt_recorder_service(void *state)
{
	struct td_pt_recorder *recorder = state;
	TD_AUTO_VEC struct td_pt_ids created = { 0 };
	TD_TRY(retire_exited(recorder));
	// The next round of a series needs the locked memory, whatever this one has left running.
	if (!recorder->is_stopped && has_command_ended(recorder))
		TD_TRY(stop_buffers(recorder, 0));
	TD_TRY(read_records(recorder, &created));
	if (recorder->mode == TD_PER_THREAD && !recorder->chosen.count && !recorder->is_stopped) {
		td_vec_each (tid, &created.list)
			follow(recorder, *tid);
	}

	struct timespec now;
	clock_gettime(CLOCK_MONOTONIC, &now);
	if ((uint64_t)now.tv_sec < recorder->next_scan_s)
		return NULL;
	recorder->next_scan_s = (uint64_t)now.tv_sec + 1;
	return td_pt_recorder_scan(recorder);
}

static struct td_error *check_per_thread(const struct td_pt_recorder *recorder)
{
	if (recorder->mode == TD_PER_THREAD)
		return NULL;
	return td_error_new(
		TD_CONFLICT,
		"threads share the buffers when tracing per CPU, so they start and stop together; trace per thread to choose among them");
}

struct td_error *td_pt_recorder_add_thread(void *state, const struct td_thread_request *thread)
{
	struct td_pt_recorder *recorder = state;
	TD_TRY(check_per_thread(recorder));
	if (is_tracing(recorder, thread->tid))
		return td_error_new(TD_CONFLICT, "thread %lu is already traced", thread->tid);
	if (td_pt_process_of(recorder->system, thread->tid) != recorder->pid)
		return td_error_new(TD_NOT_FOUND, "process %d has no thread %lu", recorder->pid,
				    thread->tid);
	uint64_t bytes = 0;
	if (thread->buffer_bytes)
		TD_TRY(td_pt_round_buffer(thread->buffer_bytes, &bytes));
	TD_TRY(td_pt_trace_thread(recorder, recorder->pid, (pid_t)thread->tid, bytes));
	recorder->has_unwatched_threads |= recorder->is_stopped || recorder->chosen.count;
	recorder->is_stopped = false;
	return td_pt_learn_mappings(recorder->system, recorder->pid, (pid_t)thread->tid,
				    &recorder->tasks);
}

struct td_error *td_pt_recorder_stop(void *state, uint64_t tid)
{
	struct td_pt_recorder *recorder = state;
	TD_TRY(td_pt_recorder_service(recorder));
	if (tid) {
		TD_TRY(check_per_thread(recorder));
		if (!td_pt_recorder_find(recorder, false, tid))
			return td_error_new(TD_NOT_FOUND, "thread %lu is not traced", tid);
	}
	TD_TRY(td_pt_recorder_scan(recorder));
	return stop_buffers(recorder, tid);
}

static struct td_error *attach(struct td_pt_recorder *recorder, pid_t pid)
{
	pid_t owner = td_pt_process_of(recorder->system, (uint64_t)pid);
	if (owner && owner != pid)
		return td_error_new(TD_BAD_ARGUMENT,
				    "%d is a thread of process %d; give that as the pid", pid,
				    owner);
	if (owner && !recorder->chosen.count)
		TD_TRY(trace_process(recorder, pid));
	for (size_t i = 0; owner && i < recorder->chosen.count; i++)
		TD_TRY(td_pt_recorder_add_thread(recorder, &recorder->chosen.items[i]));
	if (!recorder->by_tid.count)
		return td_error_new(TD_NOT_FOUND, "no process %d is running", pid);
	return NULL;
}

struct td_error *td_pt_recorder_arm(void *state, pid_t pid)
{
	struct td_pt_recorder *recorder = state;
	recorder->pid = pid;
	recorder->attr.inherit = recorder->mode == TD_PER_CPU;
	if (recorder->settings.per_cpu && !recorder->is_command)
		TD_TRY(td_pt_make_cpu_buffers(recorder));
	if (recorder->mode == TD_KERNEL)
		return td_pt_trace_on_all_cpus(recorder, -1);
	if (!recorder->is_command)
		return attach(recorder, pid);

	recorder->attr.enable_on_exec = 1;
	struct td_error *err = recorder->spool ? td_pt_trace_command(recorder, pid) :
						 td_pt_trace_thread(recorder, pid, pid, 0);
	recorder->attr.enable_on_exec = 0;
	return err;
}
