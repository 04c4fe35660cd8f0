// The intel-pt backend: making its recorder, and looking into it.
#include <stdio.h>
#include <sys/epoll.h>

#include "base/text.h"
#include "collector/cpuinfo.h"
#include "collector/intel_pt/kernel_image.h"
#include "collector/intel_pt/pmu.h"
#include "collector/intel_pt/recorder.h"
#include "collector/intel_pt/refusal.h"

struct td_error *td_pt_probe(const struct td_pt_system *system)
{
	struct td_pt_pmu pmu;
	TD_TRY(td_pt_pmu_read(system, &pmu));
	struct perf_event_attr attr;
	TD_TRY(td_pt_pmu_configure(&pmu, &(struct td_collect_config){ 0 },
				   &(struct td_collect_settings){ 0 }, &attr,
				   &(struct td_clock){ 0 }));
	int fd = system->open_event(&attr, 0, -1);
	if (fd < 0)
		return td_pt_explain_event(system, 0);
	system->close(fd);
	return NULL;
}

static void destroy(void *state)
{
	struct td_pt_recorder *recorder = state;
	td_vec_each (buffer, &recorder->buffers)
		td_pt_buffer_deinit(buffer);
	td_vec_free(&recorder->buffers);
	td_vec_free(&recorder->chosen);
	td_map_free(&recorder->by_tid);
	td_perf_tasks_deinit(&recorder->tasks);
	td_error_free(recorder->first_miss);
	td_closep(&recorder->epoll_fd);
	free(recorder);
}

TD_DEFINE_CLEANUP(struct td_pt_recorder, destroy)

struct td_error *td_pt_recorder_create(const struct td_pt_system *system,
				       const struct td_collect_config *config,
				       struct td_collect_settings *settings, void **ret)
{
	TD_CLEANUP(destroyp) struct td_pt_recorder *recorder = NULL;
	TD_TRY_ALLOC(recorder, calloc(1, sizeof(*recorder)));
	recorder->system = system;
	recorder->is_command = config->command;
	recorder->mode = config->per_cpu ? TD_PER_CPU : TD_PER_THREAD;
	recorder->epoll_fd = epoll_create1(EPOLL_CLOEXEC);
	if (recorder->epoll_fd < 0)
		return td_error_os("cannot watch perf events");
	for (size_t i = 0; i < config->thread_count; i++)
		TD_TRY(td_vec_push(&recorder->chosen, config->threads[i]));

	struct td_pt_pmu pmu;
	TD_TRY(td_pt_pmu_read(system, &pmu));
	TD_TRY(td_pt_pmu_configure(&pmu, config, settings, &recorder->attr, &recorder->clock));
	recorder->settings = *settings;
	TD_AUTO_FREE char *cpuinfo = NULL;
	TD_TRY_ALLOC(cpuinfo, td_format("%s/cpuinfo", system->proc_root));
	TD_TRY(td_cpu_info_read(cpuinfo, &recorder->cpu_info));
	if (config->kernel) {
		recorder->mode = TD_KERNEL;
		TD_TRY(td_kernel_image_check(system->proc_root));
	}
	*ret = TD_TAKE(recorder);
	return NULL;
}

static struct td_error *probe(void)
{
	return td_pt_probe(&td_pt_linux);
}

static struct td_error *create(const struct td_collect_config *config, struct td_launch *launch,
			       struct td_collect_settings *settings, void **ret)
{
	(void)launch;
	return td_pt_recorder_create(&td_pt_linux, config, settings, ret);
}

static int wake_fd(void *state)
{
	return ((const struct td_pt_recorder *)state)->epoll_fd;
}

static struct td_collect_source describe_buffer(const struct td_pt_buffer *buffer)
{
	return (struct td_collect_source){
		.is_cpu = buffer->cpu >= 0,
		.id = (uint64_t)(buffer->cpu >= 0 ? buffer->cpu : buffer->tid),
		.is_tracing = buffer->page,
		.buffer_bytes = buffer->aux_bytes,
		.ipt_bytes = td_pt_buffer_packet_bytes(buffer),
		.sideband_bytes = buffer->records.size,
	};
}

static struct td_error *list(void *state, struct td_collect_sources *sources)
{
	struct td_pt_recorder *recorder = state;
	TD_TRY(td_pt_recorder_service(recorder));
	sources->list.count = 0;
	td_vec_each (thread, &recorder->tasks.threads) {
		const struct td_pt_buffer *buffer =
			td_pt_recorder_find(recorder, false, thread->tid);
		struct td_collect_source source = {
			.id = thread->tid,
			.is_tracing = !thread->has_exited && !recorder->is_stopped,
		};
		if (buffer)
			source = describe_buffer(buffer);
		else if (recorder->mode == TD_PER_THREAD)
			continue;
		source.pid = thread->pid;
		snprintf(source.name, sizeof(source.name), "%s", thread->name);
		TD_TRY(td_vec_push(&sources->list, source));
	}
	td_vec_each (buffer, &recorder->buffers) {
		if (buffer->cpu >= 0)
			TD_TRY(td_vec_push(&sources->list, describe_buffer(buffer)));
	}
	return NULL;
}

static struct td_error *read_data(void *state, bool is_cpu, uint64_t id, enum td_data_kind kind,
				  uint64_t offset, uint64_t size, struct td_writer *out)
{
	struct td_pt_recorder *recorder = state;
	TD_TRY(td_pt_recorder_service(recorder));
	struct td_pt_buffer *buffer = td_pt_recorder_find(recorder, is_cpu, id);
	if (!buffer)
		return td_error_new(TD_NOT_FOUND, "%s %lu has no buffer in this %s recording",
				    is_cpu ? "CPU" : "thread", id, td_mode_name(recorder->mode));
	if (kind == TD_DATA_SIDEBAND) {
		td_pt_buffer_read_records(buffer, offset, size, out);
		return NULL;
	}
	// The sink of `out` may be slow, and tracing is paused during the copy.
	TD_AUTO_WRITER struct td_writer packets = { 0 };
	TD_TRY(td_pt_buffer_read(buffer, offset, size, &packets, NULL));
	TD_TRY(td_writer_finish(&packets));
	if (packets.size)
		td_write(out, packets.data, packets.size);
	return NULL;
}

const struct td_backend td_intel_pt_backend = {
	.name = "intel-pt",
	.probe = probe,
	.create = create,
	.arm = td_pt_recorder_arm,
	.destroy = destroy,
	.service = td_pt_recorder_service,
	.wake_fd = wake_fd,
	.list = list,
	.read = read_data,
	.add_thread = td_pt_recorder_add_thread,
	.stop = td_pt_recorder_stop,
	.snapshot = td_pt_recorder_snapshot,
};
