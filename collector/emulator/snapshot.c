#include "collector/emulator/snapshot.h"

#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

#include "base/text.h"

#define MAX_UNTRACED_WARNINGS 20

struct snapshot {
	const struct td_rings *rings;
	struct td_code_files *files;
	const char *folder;
	struct td_bundle *bundle;
	struct td_map processes; // by pid
	struct td_map latest;	 // rings by tid, which the kernel may have given out twice
	struct td_map warned;
};

static void snapshot_deinit(struct snapshot *snapshot)
{
	td_map_free(&snapshot->processes);
	td_map_free(&snapshot->latest);
	td_map_free(&snapshot->warned);
}

struct td_error *td_snapshot_write(const char *path, const void *data, size_t size)
{
	TD_AUTO_CLOSE int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
	if (fd < 0)
		return td_error_os("cannot create '%s'", path);
	TD_TRY(td_error_wrap(td_write_all(fd, data, size), "%s", path));
	return close(td_take_fd(&fd)) < 0 ? td_error_os("cannot write '%s'", path) : NULL;
}

static struct td_process *find_process(const struct snapshot *snapshot, uint64_t pid)
{
	uint32_t index = td_map_get(&snapshot->processes, pid);
	return index == TD_NONE ? NULL : &snapshot->bundle->processes.items[index];
}

static struct td_error *add_process(struct snapshot *snapshot, const struct td_ring *ring,
				    struct td_process **ret)
{
	struct td_bundle *bundle = snapshot->bundle;
	TD_TRY(td_map_put(&snapshot->processes, ring->pid, (uint32_t)bundle->processes.count));
	TD_TRY(td_vec_resize(&bundle->processes, bundle->processes.count + 1));
	*ret = td_vec_last(&bundle->processes);
	(*ret)->pid = ring->pid;
	TD_TRY_ALLOC((*ret)->triple,
		     td_format("%s-unknown-linux-gnu", ring->is_32_bit ? "i386" : "x86_64"));
	return NULL;
}

static struct td_error *add_thread(struct snapshot *snapshot, uint32_t index)
{
	const struct td_ring *ring = &snapshot->rings->shared->rings[index];
	struct td_process *process = find_process(snapshot, ring->pid);
	if (!process)
		TD_TRY(add_process(snapshot, ring, &process));
	TD_TRY(td_vec_push(&process->threads, (struct td_thread){ .tid = ring->tid }));
	struct td_thread *thread = td_vec_last(&process->threads);
	TD_TRY_ALLOC(thread->name, strndup(ring->name, sizeof(ring->name) - 1));
	TD_TRY_ALLOC(thread->stream.file,
		     td_format("%s/%u.intelpt_trace", snapshot->folder, ring->tid));
	TD_CLEANUP(td_capture_deinit) struct td_capture capture = { 0 };
	TD_TRY(td_rings_capture(snapshot->rings, index, &capture));
	thread->stream.has_wrapped = capture.has_wrapped;
	return td_snapshot_write(thread->stream.file, capture.data, capture.size);
}

static struct td_error *add_threads(struct snapshot *snapshot)
{
	const struct td_rings *rings = snapshot->rings;
	uint32_t count = td_rings_count(rings), reused = 0;
	for (uint32_t i = 0; i < count; i++) {
		uint32_t tid = rings->shared->rings[i].tid;
		reused += td_map_get(&snapshot->latest, tid) != TD_NONE;
		if (tid)
			TD_TRY(td_map_put(&snapshot->latest, tid, i));
	}
	for (uint32_t i = 0; i < count; i++)
		if (td_map_get(&snapshot->latest, rings->shared->rings[i].tid) == i)
			TD_TRY(add_thread(snapshot, i));

	struct td_warnings *warnings = &snapshot->bundle->warnings;
	if (reused)
		TD_TRY(td_warn(warnings, "untraced-threads",
			       "%u threads are left out, because later ones got the same ids",
			       reused));
	uint32_t wanted = rings->shared->rings_used;
	if (wanted <= rings->capacity)
		return NULL;
	return td_warn(warnings, "untraced-threads",
		       "%u of %u threads were not traced, for lack of buffers: raise the total "
		       "limit, or lower the buffer size",
		       wanted - rings->capacity, wanted);
}

static struct td_error *add_mapping(struct snapshot *snapshot, struct td_process *process,
				    const struct td_note *note)
{
	struct td_mapping mapping = { .address = note->address,
				      .length = note->length,
				      .file_offset = note->file_offset,
				      .from_tsc = note->tsc,
				      .until_tsc = note->until_tsc };
	TD_TRY(td_code_files_find(snapshot->files, note, &mapping.module));
	return td_vec_push(&process->space.mappings, mapping);
}

static struct td_error *add_exec(struct td_process *process, uint64_t tsc)
{
	td_vec_each (mapping, &process->space.mappings)
		mapping->until_tsc = mapping->until_tsc ?: tsc;
	return td_vec_push(&process->exec_tscs, tsc);
}

static struct td_error *warn_untraced(struct snapshot *snapshot, const char *text)
{
	uint64_t hash = td_map_hash(text, strlen(text));
	if (td_map_get(&snapshot->warned, hash) != TD_NONE ||
	    snapshot->warned.count == MAX_UNTRACED_WARNINGS)
		return NULL;
	TD_TRY(td_map_put(&snapshot->warned, hash, 0));
	return td_warn(&snapshot->bundle->warnings, "untraced-exec", "%s", text);
}

static struct td_error *add_notes(struct snapshot *snapshot)
{
	const struct td_note *note;
	for (size_t offset = 0; (note = td_rings_next_note(snapshot->rings, &offset));) {
		enum td_note_kind kind = note->kind;
		struct td_process *process = find_process(snapshot, note->pid);
		if (kind == TD_NOTE_UNTRACED)
			TD_TRY(warn_untraced(snapshot, note->text));
		else if (process && kind == TD_NOTE_MAPPING)
			TD_TRY(add_mapping(snapshot, process, note));
		else if (process && kind == TD_NOTE_EXEC)
			TD_TRY(add_exec(process, note->tsc));
	}
	if (!snapshot->rings->shared->lost_notes)
		return NULL;
	return td_warn(&snapshot->bundle->warnings, "lost-mappings",
		       "the command mapped code too often, so the last mappings are missing");
}

static bool is_crash(int signal)
{
	return signal == SIGSEGV || signal == SIGABRT || signal == SIGBUS || signal == SIGILL ||
	       signal == SIGFPE || signal == SIGTRAP;
}

// The thread that ended the command. But a shell or a test runner only passes a failure on, so if
// the command exited, the child that crashed last comes first.
static void blame(const struct snapshot *snapshot, uint64_t pid)
{
	struct td_recording *recording = &snapshot->bundle->recording;
	if (recording->timed_out || (!recording->signal && !recording->exit_status))
		return;
	const struct td_ring *own = NULL, *crashed = NULL;
	for (uint32_t i = 0; i < td_rings_count(snapshot->rings); i++) {
		const struct td_ring *ring = &snapshot->rings->shared->rings[i];
		if (!ring->ending_tsc || td_map_get(&snapshot->latest, ring->tid) != i)
			continue;
		if (ring->pid == pid && (!own || !own->fatal_signal))
			own = ring;
		if (is_crash(ring->fatal_signal) &&
		    (!crashed || ring->ending_tsc > crashed->ending_tsc))
			crashed = ring;
	}
	const struct td_ring *failing = crashed && !recording->signal ? crashed : own;
	recording->has_failing_tid = failing;
	recording->failing_tid = failing ? failing->tid : 0;
}

struct td_error *td_emulator_snapshot(const struct td_rings *rings, struct td_code_files *files,
				      uint64_t pid, const char *folder, struct td_bundle *bundle)
{
	TD_CLEANUP(snapshot_deinit) struct snapshot snapshot = { rings, files, folder, bundle };
	bundle->mode = TD_PER_THREAD;
	// The packets have no errata. This is Tiger Lake, which libipt knows and has few for.
	bundle->cpu_info = (struct td_cpu_info){ .is_intel = true, .family = 6, .model = 0x8c };
	// The plugin's TSC counts the nanoseconds of CLOCK_MONOTONIC.
	if (rings->shared->tsc)
		bundle->clock = (struct td_clock){ .time_mult = 1 };
	// Threads first: the notes then cover all the code in their packets.
	TD_TRY(add_threads(&snapshot));
	if (!bundle->processes.count)
		return td_error_new(TD_CONFLICT, "the command has run no instruction");
	TD_TRY(add_notes(&snapshot));
	blame(&snapshot, pid);
	return td_code_files_describe(files, folder, bundle);
}
