// The intel-pt backend: making its recorder, and looking into it.
#include <stdio.h>
#include <sys/epoll.h>

#include "base/text.h"
#include "collector/cpuinfo.h"
#include "collector/intel_pt/allowance.h"
#include "collector/intel_pt/kernel_image.h"
#include "collector/intel_pt/pmu.h"
#include "collector/intel_pt/recorder.h"
#include "collector/intel_pt/refusal.h"

#define DEFAULT_TOTAL_BYTES (8UL << 30)
#define SPOOL_MEMORY_BYTES (32UL << 20)
// A busy CPU fills a smaller ring before its drain is likely to wake. The translator is then the
// better choice.
#define LEAST_AUTO_RING_BYTES (512UL << 10)

struct td_error *td_pt_probe(const struct td_pt_system *system)
{
	struct td_pt_pmu pmu;
	TD_TRY(td_pt_pmu_read(system, &pmu));
	struct perf_event_attr attr;
	TD_TRY(td_pt_pmu_configure(
		&pmu, &(struct td_collect_config){ 0 },
		&(struct td_collect_settings){ .buffer_bytes = TD_PT_MIN_DEFAULT_BYTES }, &attr,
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
	if (recorder->spool)
		td_frame_spool_free(recorder->spool);
	td_vec_free(&recorder->chosen);
	td_map_free(&recorder->by_tid);
	td_perf_tasks_deinit(&recorder->tasks);
	td_error_free(recorder->first_miss);
	td_closep(&recorder->epoll_fd);
	free(recorder);
}

TD_DEFINE_CLEANUP(struct td_pt_recorder, destroy)

// Sets the sizes of the rings, and what `settings` says of them.
static struct td_error *choose_sizes(struct td_pt_recorder *recorder,
				     const struct td_collect_config *config, bool is_drained,
				     struct td_collect_settings *settings)
{
	TD_TRY(td_pt_choose_ring(recorder->system, config, is_drained, &recorder->ring_bytes));
	settings->total_limit_bytes = config->total_limit_bytes ?: DEFAULT_TOTAL_BYTES;
	settings->keeps_whole_run = is_drained && !config->buffer_bytes;
	settings->buffer_bytes = is_drained ? settings->total_limit_bytes : recorder->ring_bytes;
	if (config->buffer_bytes)
		TD_TRY(td_pt_round_buffer(config->buffer_bytes, &settings->buffer_bytes));

	recorder->least_ring_bytes =
		is_drained && !config->backend ? LEAST_AUTO_RING_BYTES : TD_PT_MIN_DEFAULT_BYTES;
	if (!is_drained && config->buffer_bytes)
		recorder->least_ring_bytes = recorder->ring_bytes = settings->buffer_bytes;
	recorder->ring_bytes = TD_MAX(recorder->ring_bytes, recorder->least_ring_bytes);
	if (!is_drained)
		return NULL;
	struct td_frame_spool_limits limits = { settings->total_limit_bytes,
						config->buffer_bytes ? settings->buffer_bytes : 0,
						SPOOL_MEMORY_BYTES };
	return td_frame_spool_new(limits, NULL, &recorder->spool);
}

struct td_error *td_pt_recorder_create(const struct td_pt_system *system,
				       const struct td_collect_config *config,
				       struct td_collect_settings *settings, void **ret)
{
	TD_CLEANUP(destroyp) struct td_pt_recorder *recorder = NULL;
	TD_TRY_ALLOC(recorder, calloc(1, sizeof(*recorder)));
	recorder->system = system;
	recorder->is_command = config->command;
	recorder->epoll_fd = epoll_create1(EPOLL_CLOEXEC);
	if (recorder->epoll_fd < 0)
		return td_error_os("cannot watch perf events");
	for (size_t i = 0; i < config->thread_count; i++)
		TD_TRY(td_vec_push(&recorder->chosen, config->threads[i]));

	struct td_pt_pmu pmu;
	TD_TRY(td_pt_pmu_read(system, &pmu));
	bool is_drained = config->command && !config->no_tsc;
	settings->per_cpu = is_drained || config->per_cpu || config->kernel;
	recorder->mode = settings->per_cpu ? TD_PER_CPU : TD_PER_THREAD;
	TD_TRY(choose_sizes(recorder, config, is_drained, settings));
	TD_TRY(td_pt_pmu_configure(&pmu, config, settings, &recorder->attr, &recorder->clock));
	recorder->settings = *settings;
	if (!is_drained) // the ring is all that is kept, and must hold a whole period
		recorder->least_ring_bytes =
			TD_MAX(recorder->least_ring_bytes, 2 * settings->psb_period_bytes);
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
	td_pt_raise_limits();
	return td_pt_recorder_create(&td_pt_linux, config, settings, ret);
}

static int wake_fd(void *state)
{
	return ((const struct td_pt_recorder *)state)->epoll_fd;
}

static struct td_collect_source describe_buffer(const struct td_pt_recorder *recorder,
						const struct td_pt_buffer *buffer)
{
	return (struct td_collect_source){
		.is_cpu = buffer->cpu >= 0,
		.id = (uint64_t)(buffer->cpu >= 0 ? buffer->cpu : buffer->tid),
		.is_tracing = buffer->rings.page,
		.buffer_bytes =
			buffer->drain ? recorder->settings.buffer_bytes : buffer->rings.aux_bytes,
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
			source = describe_buffer(recorder, buffer);
		else if (recorder->mode == TD_PER_THREAD)
			continue;
		source.pid = thread->pid;
		snprintf(source.name, sizeof(source.name), "%s", thread->name);
		TD_TRY(td_vec_push(&sources->list, source));
	}
	td_vec_each (buffer, &recorder->buffers) {
		if (buffer->cpu >= 0)
			TD_TRY(td_vec_push(&sources->list, describe_buffer(recorder, buffer)));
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
	return td_pt_buffer_read(buffer, offset, size, out, NULL);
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
