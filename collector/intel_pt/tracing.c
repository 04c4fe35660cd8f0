#include "collector/intel_pt/tracing.h"

#include <sys/epoll.h>
#include <unistd.h>

#include "base/number.h"
#include "collector/intel_pt/proc.h"
#include "collector/intel_pt/refusal.h"

// For the recorder's own files, while the events are open.
#define SPARE_DESCRIPTORS 16

static struct td_error *check_total(const struct td_pt_recorder *recorder, uint64_t extra_bytes)
{
	uint64_t total = extra_bytes;
	td_vec_each (buffer, &recorder->buffers)
		total += buffer->kept.size + (buffer->rings.page ? buffer->rings.aux_bytes : 0);
	if (total <= recorder->settings.total_limit_bytes)
		return NULL;
	return td_error_new(
		TD_TOO_LARGE,
		"the buffers would take %s, over the total size limit of %s; raise the limit, or choose a smaller buffer size",
		td_format_size(total).text,
		td_format_size(recorder->settings.total_limit_bytes).text);
}

// Gives a buffer the events of one more task, and starts them.
static struct td_error *add_events(struct td_pt_recorder *recorder, struct td_pt_buffer *buffer,
				   pid_t tid, uint64_t aux_bytes)
{
	TD_TRY(td_pt_buffer_add(buffer, &recorder->attr, tid, aux_bytes));
	if (buffer->events.count > 1)
		return td_pt_buffer_start(buffer);

	if (recorder->settings.tsc && !recorder->clock.time_mult)
		td_pt_buffer_read_clock(buffer, &recorder->clock);
	if (recorder->settings.per_cpu && !recorder->clock.time_mult)
		return td_error_new(
			TD_UNAVAILABLE,
			"the kernel gives no conversion from TSC to its own time, which tracing per CPU needs; use a host whose TSC is stable, or trace per thread%s",
			recorder->is_command ? " with --no-tsc" : "");
	if (buffer->drain)
		return td_pt_buffer_start(buffer);
	struct epoll_event event = { .events = EPOLLIN,
				     .data.u64 = (uint64_t)(buffer - recorder->buffers.items) };
	if (epoll_ctl(recorder->epoll_fd, EPOLL_CTL_ADD, buffer->events.items[0].trace_fd, &event))
		return td_error_os("cannot watch a perf event");
	return td_pt_buffer_start(buffer);
}

static struct td_error *trace_in_own_buffer(struct td_pt_recorder *recorder, pid_t pid, pid_t tid,
					    uint64_t aux_bytes)
{
	TD_TRY(check_total(recorder, aux_bytes));
	struct td_pt_buffer *buffer = td_pt_recorder_find(recorder, false, (uint64_t)tid);
	if (buffer) {
		buffer->pid = pid;
		return add_events(recorder, buffer, tid, aux_bytes);
	}
	uint32_t index = (uint32_t)recorder->buffers.count;
	TD_TRY(td_vec_push(&recorder->buffers, (struct td_pt_buffer){ .system = recorder->system,
								      .cpu = -1,
								      .pid = pid,
								      .tid = tid }));
	buffer = td_vec_last(&recorder->buffers);
	struct td_error *err = add_events(recorder, buffer, tid, aux_bytes) ?:
				       td_map_put(&recorder->by_tid, (uint64_t)tid, index);
	if (err) {
		td_pt_buffer_deinit(buffer);
		recorder->buffers.count--;
	}
	return err;
}

// Whether a ring that was refused with `err` may be tried at half the size. Then it frees `err`.
static bool may_halve(const struct td_pt_recorder *recorder, uint64_t bytes, struct td_error *err)
{
	bool may = err && err->code == TD_NO_MEMORY && bytes / 2 >= recorder->least_ring_bytes;
	if (may)
		td_error_free(err);
	return may;
}

struct td_error *td_pt_trace_on_all_cpus(struct td_pt_recorder *recorder, pid_t tid)
{
	td_vec_each (buffer, &recorder->buffers)
		TD_TRY(add_events(recorder, buffer, tid, recorder->ring_bytes));
	return td_map_put(&recorder->by_tid, (uint64_t)tid, true);
}

struct td_error *td_pt_trace_thread(struct td_pt_recorder *recorder, pid_t pid, pid_t tid,
				    uint64_t aux_bytes)
{
	struct td_error *err;
	if (recorder->mode == TD_PER_CPU) {
		err = td_pt_trace_on_all_cpus(recorder, tid);
	} else {
		uint64_t bytes = aux_bytes ?: recorder->ring_bytes;
		while ((err = trace_in_own_buffer(recorder, pid, tid, bytes)) && !aux_bytes &&
		       may_halve(recorder, bytes, err))
			bytes /= 2;
	}
	return err ?: td_pt_learn_thread(recorder->system, pid, tid, &recorder->tasks);
}

struct td_error *td_pt_make_cpu_buffers(struct td_pt_recorder *recorder)
{
	TD_AUTO_VEC struct td_pt_ids cpus = { 0 };
	TD_TRY(td_pt_list_cpus(recorder->system, &cpus));
	if (!recorder->spool)
		TD_TRY(check_total(recorder, cpus.list.count * recorder->ring_bytes));
	td_vec_each (cpu, &cpus.list) {
		TD_TRY(td_vec_push(
			&recorder->buffers,
			(struct td_pt_buffer){ .system = recorder->system, .cpu = *cpu }));
		if (recorder->spool)
			TD_TRY(td_pt_drain_new(recorder->system, recorder->spool,
					       &td_vec_last(&recorder->buffers)->drain));
	}
	return NULL;
}

// Other processes of the user draw on the same allowance, so only a try shows what is left.
struct td_error *td_pt_trace_command(struct td_pt_recorder *recorder, pid_t pid)
{
	for (;; recorder->ring_bytes /= 2) {
		TD_TRY(td_pt_make_cpu_buffers(recorder));
		struct td_error *err = td_pt_trace_thread(recorder, pid, pid, 0);
		if (!err)
			break;
		if (!may_halve(recorder, recorder->ring_bytes, err))
			return err;
		td_vec_each (buffer, &recorder->buffers)
			td_pt_buffer_deinit(buffer);
		recorder->buffers.count = 0;
	}
	int last_fd = td_vec_last(&recorder->buffers)->events.items[0].sideband_fd;
	return last_fd + SPARE_DESCRIPTORS < getdtablesize() ? NULL : td_pt_explain_few_files();
}
