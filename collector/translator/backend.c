// The translator backend: the command runs under runtime/, which writes its packets to the slots.
#include <inttypes.h>
#include <sys/wait.h>

#include "collector/backend.h"
#include "collector/software/program.h"
#include "collector/software/settings.h"
#include "collector/translator/coroner.h"
#include "collector/translator/drain.h"
#include "collector/translator/installation.h"
#include "collector/translator/snapshot.h"

#define DEFAULT_TOTAL_BYTES (UINT64_C(8) << 30)
#define SPOOL_MEMORY_BYTES (UINT64_C(32) << 20)
#define LOOSE_BYTES_PER_DENSE 2

struct translator {
	struct td_collect_settings settings;
	struct td_program program;
	struct td_shared_segment segment;
	char runtime_path[PATH_MAX];
	struct td_frame_spool *spool;
	struct td_slots slots;
	struct td_drain drain;
	struct td_coroner coroner;
	uint64_t memory_limit_bytes;
	pid_t pid;
};

static struct td_error *choose_settings(const struct td_collect_config *config,
					struct td_collect_settings *settings)
{
	TD_TRY(td_software_settings(config, "translator", settings));
	settings->total_limit_bytes = settings->total_limit_bytes ?: DEFAULT_TOTAL_BYTES;
	settings->keeps_whole_run = !config->buffer_bytes;
	if (settings->keeps_whole_run)
		settings->buffer_bytes = settings->total_limit_bytes;
	settings->psb_period_bytes =
		TD_MIN(settings->psb_period_bytes, TD_MAX_CHUNK_BYTES / LOOSE_BYTES_PER_DENSE);
	return NULL;
}

static void destroy(void *state)
{
	struct translator *translator = state;
	if (translator->drain.slots)
		td_slots_close(&translator->slots);
	td_coroner_end(&translator->coroner);
	td_drain_end(&translator->drain);
	td_slots_deinit(&translator->slots);
	if (translator->spool)
		td_frame_spool_free(translator->spool);
	td_shared_segment_deinit(&translator->segment);
	td_program_deinit(&translator->program);
	free(translator);
}

TD_DEFINE_CLEANUP(struct translator, destroy)

static struct td_error *check_program(struct td_program *program, const char *directory,
				      const char *path)
{
	TD_TRY(td_program_find(program, directory, path));
	if (program->is_32_bit)
		return td_error_new(TD_CANNOT_RUN,
				    "it is a 32-bit program, which takes the emulator backend");
	return NULL;
}

static struct td_error *create(const struct td_collect_config *config, struct td_launch *launch,
			       struct td_collect_settings *settings, void **ret)
{
	TD_TRY(choose_settings(config, settings));
	TD_CLEANUP(destroyp) struct translator *translator = NULL;
	TD_TRY_ALLOC(translator, calloc(1, sizeof(*translator)));
	translator->settings = *settings;
	translator->memory_limit_bytes = config->memory_limit_bytes;
	TD_TRY(td_error_wrap(check_program(&translator->program, config->directory, launch->path),
			     "cannot run '%s'", launch->argv[0]));

	TD_TRY(td_translator_share(&translator->segment, TD_MAX_SLOTS));
	struct td_translator_shared *shared = translator->segment.memory;
	shared->chunk_bytes = (uint32_t)settings->psb_period_bytes * LOOSE_BYTES_PER_DENSE;
	shared->has_time = settings->tsc;
	shared->schedule_seed = config->schedule_seed;
	settings->schedule_seed = config->schedule_seed;
	if (!memccpy(shared->command_path, launch->path, '\0', sizeof(shared->command_path)))
		return td_error_new(TD_CANNOT_RUN, "the command's path is too long");
	struct td_frame_spool_limits limits = { settings->total_limit_bytes,
						settings->keeps_whole_run ? 0 :
									    settings->buffer_bytes,
						SPOOL_MEMORY_BYTES };
	TD_TRY(td_frame_spool_new(limits, config->saving_folder, &translator->spool));
	TD_TRY(td_slots_init(&translator->slots, shared, translator->spool));

	struct td_runtime_start start = { (uint32_t)translator->segment.id, TD_START_COMMAND };
	td_runtime_path(shared, start, translator->runtime_path);
	launch->path = translator->runtime_path;
	*ret = TD_TAKE(translator);
	return NULL;
}

// The command has been forked by now, so threads can do it no harm.
static struct td_error *arm(void *state, pid_t pid)
{
	struct translator *translator = state;
	translator->pid = pid;
	TD_TRY(td_translated_threads_reserve(&translator->slots.threads, (uint32_t)pid));
	TD_TRY(td_drain_start(&translator->drain, &translator->slots));
	if (!translator->memory_limit_bytes)
		return NULL;
	return td_coroner_start(&translator->coroner, &translator->slots, translator->segment.id,
				translator->memory_limit_bytes);
}

static struct td_error *service(void *state)
{
	struct translator *translator = state;
	siginfo_t end = { 0 };
	if (!waitid(P_PID, (id_t)translator->pid, &end, WEXITED | WNOHANG | WNOWAIT) && end.si_pid)
		td_slots_close(&translator->slots);
	return td_slots_take_failure(&translator->slots);
}

static int wake_fd(void *state)
{
	(void)state;
	return -1;
}

static struct td_error *list(void *state, struct td_collect_sources *sources)
{
	struct translator *translator = state;
	struct td_slots *slots = &translator->slots;
	td_slots_catch_up(slots);
	for (size_t i = 0, count = td_translated_threads_count(&slots->threads); i < count; i++) {
		struct td_translated_thread *thread = td_translated_threads_at(&slots->threads, i);
		TD_CLEANUP(td_thread_view_deinit) struct td_thread_view view = { 0 };
		TD_TRY(td_slots_view(slots, thread, &view));
		struct td_collect_source source = { .id = thread->tid,
						    .pid = thread->pid,
						    .is_tracing = view.is_tracing,
						    .buffer_bytes =
							    translator->settings.buffer_bytes,
						    .ipt_bytes = view.packets.size };
		memcpy(source.name, view.name, sizeof(source.name));
		TD_TRY(td_vec_push(&sources->list, source));
	}
	return NULL;
}

static struct td_error *find_thread(struct td_slots *slots, uint64_t tid,
				    struct td_translated_thread **ret)
{
	td_slots_catch_up(slots);
	*ret = td_translated_threads_find(&slots->threads, tid);
	return *ret ? NULL : td_error_new(TD_NOT_FOUND, "thread %" PRIu64 " is not traced", tid);
}

static struct td_error *view_thread(struct td_slots *slots, uint64_t tid,
				    struct td_thread_view *view)
{
	struct td_translated_thread *thread;
	TD_TRY(find_thread(slots, tid, &thread));
	return td_slots_view(slots, thread, view);
}

static struct td_error *read_data(void *state, bool is_cpu, uint64_t id, enum td_data_kind kind,
				  uint64_t offset, uint64_t size, struct td_writer *out)
{
	if (is_cpu)
		return td_error_new(TD_NOT_FOUND, "the translator has no buffers for CPUs");
	TD_CLEANUP(td_thread_view_deinit) struct td_thread_view view = { 0 };
	TD_TRY(view_thread(&((struct translator *)state)->slots, id, &view));
	return kind == TD_DATA_SIDEBAND ? NULL : td_clip_read(&view.packets, offset, size, out);
}

static struct td_error *add_thread(void *state, const struct td_thread_request *thread)
{
	TD_CLEANUP(td_thread_view_deinit) struct td_thread_view view = { 0 };
	struct td_error *err =
		view_thread(&((struct translator *)state)->slots, thread->tid, &view);
	return td_software_refuse_thread("translator", thread->tid, err, view.is_tracing);
}

static struct td_error *stop(void *state, uint64_t tid)
{
	struct td_slots *slots = &((struct translator *)state)->slots;
	if (!tid) {
		td_slots_close(slots);
		return NULL;
	}
	struct td_translated_thread *thread;
	TD_TRY(find_thread(slots, tid, &thread));
	td_slots_stop(slots, thread);
	return NULL;
}

static void keep_memory(void *state)
{
	td_coroner_examine_all(&((struct translator *)state)->coroner);
}

static struct td_error *take_snapshot(void *state, const char *folder, struct td_bundle *bundle)
{
	struct translator *translator = state;
	TD_CLEANUP(td_snapshot_deinit)
	struct td_snapshot snapshot = td_snapshot_begin(folder, bundle, (uint64_t)translator->pid,
							translator->settings.tsc);
	TD_TRY(td_translator_snapshot(&translator->slots, &snapshot));
	TD_TRY(td_coroner_attach(&translator->coroner, bundle));
	return td_snapshot_warn_script(bundle, &translator->program);
}

static struct td_output_log *output_log(void *state)
{
	return &((struct translator *)state)->slots.shared->output;
}

static uint64_t name_writer(void *state, uint64_t writer)
{
	return td_translated_threads_writer(&((struct translator *)state)->slots.threads, writer);
}

const struct td_backend td_translator_backend = {
	.name = "translator",
	.probe = td_translator_probe,
	.create = create,
	.arm = arm,
	.destroy = destroy,
	.service = service,
	.wake_fd = wake_fd,
	.list = list,
	.read = read_data,
	.add_thread = add_thread,
	.stop = stop,
	.keep_memory = keep_memory,
	.snapshot = take_snapshot,
	.output_log = output_log,
	.name_writer = name_writer,
};
