// The emulator backend: the command runs under qemu-user, and plugin/ writes its PT packets.
#include <inttypes.h>
#include <signal.h>
#include <unistd.h>

#include "base/text.h"
#include "collector/backend.h"
#include "collector/qemu/installation.h"
#include "collector/qemu/invocation.h"
#include "collector/qemu/snapshot.h"
#include "collector/software/settings.h"
#include "collector/software/snapshot.h"

struct emulator {
	struct td_rings rings;
	struct td_code_files files;
	size_t notes_read;
	struct td_program program;
	struct td_invocation command;
	pid_t pid;
};

static void destroy(void *state)
{
	struct emulator *emulator = state;
	td_rings_deinit(&emulator->rings);
	td_code_files_deinit(&emulator->files);
	td_program_deinit(&emulator->program);
	td_invocation_deinit(&emulator->command);
	free(emulator);
}

TD_DEFINE_CLEANUP(struct emulator, destroy)

static struct td_error *create(const struct td_collect_config *config, struct td_launch *launch,
			       struct td_collect_settings *settings, void **ret)
{
	TD_TRY(td_software_settings(config, "emulator", settings));
	TD_CLEANUP(destroyp) struct emulator *emulator = NULL;
	TD_TRY_ALLOC(emulator, calloc(1, sizeof(*emulator)));
	TD_TRY(td_error_wrap(
		td_emulated_program_find(&emulator->program, config->directory, launch->path),
		"cannot run '%s'", launch->argv[0]));

	uint64_t fitting =
		(settings->total_limit_bytes ?: TD_MAX_TOTAL_BYTES) / settings->buffer_bytes;
	TD_TRY(td_rings_init(&emulator->rings, settings->buffer_bytes,
			     (uint32_t)TD_MIN(fitting, TD_MAX_RINGS)));
	struct td_shared *shared = emulator->rings.shared;
	shared->psb_period_bytes = settings->psb_period_bytes;
	shared->tsc = settings->tsc;
	TD_TRY(td_emulator_locate(&shared->paths));

	const struct td_plugin_arguments plugin_arguments = { emulator->rings.segment.id,
							      TD_NO_RING,
							      td_base_name(launch->path) };
	TD_TRY(td_invocation_init(&emulator->command, &shared->paths, &plugin_arguments,
				  &emulator->program, launch->argv, launch->envp));
	launch->argv = emulator->command.argv.list.items;
	launch->envp = emulator->command.envp.list.items;
	launch->path = launch->argv[0];
	*ret = TD_TAKE(emulator);
	return NULL;
}

static struct td_error *arm(void *state, pid_t pid)
{
	struct emulator *emulator = state;
	emulator->pid = pid;
	return NULL;
}

static struct td_error *service(void *state)
{
	struct emulator *emulator = state;
	const struct td_note *note;
	while ((note = td_rings_next_note(&emulator->rings, &emulator->notes_read))) {
		if (note->kind == TD_NOTE_MAPPING)
			TD_TRY(td_code_files_find(&emulator->files, note->text, note->file,
						  &(uint32_t){ 0 }));
	}
	return NULL;
}

static int wake_fd(void *state)
{
	(void)state;
	return -1;
}

static bool is_tracing(const struct td_rings *rings, uint32_t index)
{
	const struct td_ring *ring = &rings->shared->rings[index];
	return !rings->stopped[index].data && !ring->has_exited &&
	       !tgkill((pid_t)ring->pid, (pid_t)ring->tid, 0);
}

static struct td_error *list(void *state, struct td_collect_sources *sources)
{
	const struct td_rings *rings = &((struct emulator *)state)->rings;
	sources->list.count = 0;
	for (uint32_t i = 0; i < td_rings_count(rings); i++) {
		const struct td_ring *ring = &rings->shared->rings[i];
		if (!ring->tid)
			continue;
		struct td_collect_source source = { .id = ring->tid,
						    .pid = ring->pid,
						    .is_tracing = is_tracing(rings, i),
						    .buffer_bytes = rings->ring_bytes,
						    .ipt_bytes = td_rings_size(rings, i) };
		memcpy(source.name, ring->name, sizeof(source.name) - 1);
		TD_TRY(td_vec_push(&sources->list, source));
	}
	return NULL;
}

static struct td_error *find_ring(const struct td_rings *rings, uint64_t tid, uint32_t *ret)
{
	for (*ret = td_rings_count(rings); tid && (*ret)--;)
		if (rings->shared->rings[*ret].tid == tid)
			return NULL;
	return td_error_new(TD_NOT_FOUND, "thread %" PRIu64 " is not traced", tid);
}

static struct td_error *read_data(void *state, bool is_cpu, uint64_t id, enum td_data_kind kind,
				  uint64_t offset, uint64_t size, struct td_writer *out)
{
	const struct td_rings *rings = &((struct emulator *)state)->rings;
	if (is_cpu)
		return td_error_new(TD_NOT_FOUND, "the emulator has no buffers for CPUs");
	uint32_t index;
	TD_TRY(find_ring(rings, id, &index));
	if (kind == TD_DATA_SIDEBAND)
		return NULL;
	TD_CLEANUP(td_capture_deinit) struct td_capture copy = { 0 };
	TD_TRY(td_rings_copy(rings, index, offset, size, &copy));
	td_write(out, copy.data, copy.size);
	return NULL;
}

static struct td_error *add_thread(void *state, const struct td_thread_request *thread)
{
	const struct td_rings *rings = &((struct emulator *)state)->rings;
	uint32_t index;
	struct td_error *err = find_ring(rings, thread->tid, &index);
	return td_software_refuse_thread("emulator", thread->tid, err,
					 !err && is_tracing(rings, index));
}

static struct td_error *stop(void *state, uint64_t tid)
{
	struct td_rings *rings = &((struct emulator *)state)->rings;
	if (tid) {
		uint32_t index;
		TD_TRY(find_ring(rings, tid, &index));
		return td_rings_stop(rings, index);
	}
	rings->shared->is_closed = true;
	for (uint32_t i = 0; i < td_rings_count(rings); i++)
		if (is_tracing(rings, i))
			TD_TRY(td_rings_stop(rings, i));
	return NULL;
}

static struct td_error *snapshot(void *state, const char *folder, struct td_bundle *bundle)
{
	struct emulator *emulator = state;
	TD_TRY(td_snapshot_warn_script(bundle, &emulator->program));
	return td_emulator_snapshot(&emulator->rings, &emulator->files, (uint64_t)emulator->pid,
				    folder, bundle);
}

static struct td_output_log *output_log(void *state)
{
	return &((struct emulator *)state)->rings.shared->output;
}

const struct td_backend td_emulator_backend = {
	.name = "emulator",
	.probe = td_emulator_probe,
	.create = create,
	.arm = arm,
	.destroy = destroy,
	.service = service,
	.wake_fd = wake_fd,
	.list = list,
	.read = read_data,
	.add_thread = add_thread,
	.stop = stop,
	.snapshot = snapshot,
	.output_log = output_log,
};
