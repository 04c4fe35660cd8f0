// Copies the recorder's buffers into files, and describes them as a bundle.
#include <fcntl.h>
#include <unistd.h>

#include "base/number.h"
#include "base/text.h"
#include "collector/intel_pt/kernel_image.h"
#include "collector/intel_pt/recorder.h"

// A file that is being written.
struct saved {
	int fd;
	struct td_writer out;
};

static void saved_deinit(struct saved *file)
{
	td_writer_deinit(&file->out);
	td_closep(&file->fd);
}

static struct td_error *begin_file(struct saved *file, const char *path)
{
	file->fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
	file->out = (struct td_writer){ .sink = td_sink_fd, .context = &file->fd };
	return file->fd < 0 ? td_error_os("cannot create %s", path) : NULL;
}

static struct td_error *end_file(struct saved *file, const char *path)
{
	TD_TRY(td_error_wrap(td_writer_finish(&file->out), "%s", path));
	return close(td_take_fd(&file->fd)) ? td_error_os("cannot write %s", path) : NULL;
}

static struct td_error *save_packets(struct td_pt_buffer *buffer, const char *folder,
				     struct td_stream *stream)
{
	bool is_cpu = buffer->cpu >= 0;
	TD_TRY_ALLOC(stream->file, td_format("%s/%s-%d.ipt", folder, is_cpu ? "cpu" : "thread",
					     is_cpu ? buffer->cpu : buffer->tid));
	TD_CLEANUP(saved_deinit) struct saved file = { -1 };
	TD_TRY(begin_file(&file, stream->file));
	TD_TRY(td_pt_buffer_read(buffer, 0, UINT64_MAX, &file.out, stream));
	return end_file(&file, stream->file);
}

static struct td_error *save_switches(const struct td_pt_recorder *recorder,
				      const struct td_pt_buffer *buffer, const char *folder,
				      struct td_cpu *cpu)
{
	TD_TRY_ALLOC(cpu->switches_file, td_format("%s/cpu-%u.switches", folder, cpu->id));
	TD_CLEANUP(saved_deinit) struct saved file = { -1 };
	TD_TRY(begin_file(&file, cpu->switches_file));
	struct td_bytes records = { (const uint8_t *)buffer->records.data, buffer->records.size };
	TD_TRY(td_pt_turns_write(&buffer->turns, &recorder->attr, records, &file.out));
	return end_file(&file, cpu->switches_file);
}

// Records are read after packets, so that they account for every packet.
static struct td_error *save_cpus(struct td_pt_recorder *recorder, const char *folder,
				  struct td_bundle *bundle)
{
	TD_TRY(td_vec_resize(&bundle->cpus, recorder->buffers.count));
	for (size_t i = 0; i < bundle->cpus.count; i++) {
		struct td_pt_buffer *buffer = &recorder->buffers.items[i];
		struct td_cpu *cpu = &bundle->cpus.items[i];
		cpu->id = (uint32_t)buffer->cpu;
		TD_TRY(save_packets(buffer, folder, &cpu->stream));
		TD_TRY(td_pt_recorder_service(recorder));
		TD_TRY(save_switches(recorder, buffer, folder, cpu));
	}
	if (recorder->mode == TD_KERNEL)
		return td_kernel_image_save(recorder->system->proc_root, folder, bundle);
	TD_TRY(td_pt_recorder_scan(recorder));
	return td_perf_tasks_export(&recorder->tasks, bundle);
}

// One for each of the recorder's buffers.
struct streams {
	TD_VEC(struct td_stream) list;
};

static void streams_deinit(struct streams *streams)
{
	td_vec_each (stream, &streams->list) {
		free(stream->file);
		td_vec_free(&stream->losses);
	}
	td_vec_free(&streams->list);
}

static struct td_error *save_threads(struct td_pt_recorder *recorder, const char *folder,
				     struct td_bundle *bundle)
{
	TD_CLEANUP(streams_deinit) struct streams streams = { 0 };
	TD_TRY(td_vec_resize(&streams.list, recorder->buffers.count));
	for (size_t i = 0; i < streams.list.count; i++)
		TD_TRY(save_packets(&recorder->buffers.items[i], folder, &streams.list.items[i]));
	TD_TRY(td_pt_recorder_service(recorder));
	TD_TRY(td_pt_recorder_scan(recorder));
	TD_TRY(td_perf_tasks_export(&recorder->tasks, bundle));
	td_vec_each (process, &bundle->processes) {
		td_vec_each (thread, &process->threads) {
			uint32_t index = td_map_get(&recorder->by_tid, thread->tid);
			if (index >= streams.list.count)
				continue;
			thread->stream = streams.list.items[index];
			streams.list.items[index] = (struct td_stream){ 0 };
		}
	}
	return NULL;
}

static struct td_error *warn_of_threads(const struct td_pt_recorder *recorder,
					struct td_warnings *warnings)
{
	if (recorder->has_late_threads)
		TD_TRY(td_warn(
			warnings, "late-threads",
			"new threads and processes were traced from a moment after their start; trace per CPU to have their first instructions too"));
	if (recorder->first_miss)
		TD_TRY(td_warn(warnings, "untraced-threads",
			       "some new threads were not traced; for the first: %s",
			       recorder->first_miss->message));
	return NULL;
}

static struct td_error *warn_of_holes(const struct td_pt_recorder *recorder,
				      struct td_warnings *warnings)
{
	uint64_t overflows = 0;
	td_vec_each (buffer, &recorder->buffers)
		overflows += buffer->drain ? td_pt_drain_overflows(buffer->drain) : 0;
	if (overflows)
		TD_TRY(td_warn(
			warnings, "lost-packets",
			"packets came faster than they were saved, so a buffer of %s ran full (%lu in all); raise kernel.perf_event_mlock_kb, or record with --backend translator",
			td_format_size(recorder->ring_bytes).text, overflows));
	if (recorder->is_partial)
		TD_TRY(td_warn(
			warnings, "partial-trace",
			"the kernel reports holes in the trace: this processor cannot trace while virtualization is on; stop the virtual machines and unload kvm_intel, or record with --backend translator"));
	return NULL;
}

struct td_error *td_pt_recorder_snapshot(void *state, const char *folder, struct td_bundle *bundle)
{
	struct td_pt_recorder *recorder = state;
	TD_TRY(td_pt_recorder_service(recorder));
	bundle->mode = recorder->mode;
	bundle->cpu_info = recorder->cpu_info;
	bundle->clock = recorder->clock;
	TD_TRY(recorder->mode == TD_PER_THREAD ? save_threads(recorder, folder, bundle) :
						 save_cpus(recorder, folder, bundle));
	TD_TRY(warn_of_holes(recorder, &bundle->warnings));
	return warn_of_threads(recorder, &bundle->warnings);
}
