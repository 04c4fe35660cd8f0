#include "collector/qemu/snapshot.h"

#include "collector/software/snapshot.h"

static struct td_error *add_thread(struct td_snapshot *snapshot, const struct td_rings *rings,
				   uint32_t index)
{
	const struct td_ring *ring = &rings->shared->rings[index];
	TD_CLEANUP(td_capture_deinit) struct td_capture capture = { 0 };
	TD_TRY(td_rings_capture(rings, index, &capture));
	struct td_recorded_thread thread = {
		.pid = ring->pid,
		.tid = ring->tid,
		.name = ring->name,
		.is_32_bit = ring->is_32_bit,
		.has_wrapped = capture.has_wrapped,
		// What it did after it was stopped is not in the trace.
		.ending_tsc = rings->stopped[index].data ? 0 : ring->ending_tsc,
		.fatal_signal = ring->fatal_signal,
	};
	const char *path;
	TD_TRY(td_snapshot_add_thread(snapshot, &thread, &path));
	return td_snapshot_write(path, capture.data, capture.size);
}

static struct td_error *add_threads(struct td_snapshot *snapshot, const struct td_rings *rings)
{
	// Rings by tid, which the kernel may have given out twice.
	TD_CLEANUP(td_map_free) struct td_map latest = { 0 };
	uint32_t count = td_rings_count(rings), reused = 0;
	for (uint32_t i = 0; i < count; i++) {
		uint32_t tid = rings->shared->rings[i].tid;
		reused += td_map_get(&latest, tid) != TD_NONE;
		if (tid)
			TD_TRY(td_map_put(&latest, tid, i));
	}
	for (uint32_t i = 0; i < count; i++)
		if (td_map_get(&latest, rings->shared->rings[i].tid) == i)
			TD_TRY(add_thread(snapshot, rings, i));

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

static struct td_error *add_mapping(struct td_code_files *files, struct td_process *process,
				    const struct td_note *note)
{
	struct td_mapping mapping = { .address = note->address,
				      .length = note->length,
				      .file_offset = note->file_offset,
				      .from_tsc = note->tsc,
				      .until_tsc = note->until_tsc };
	TD_TRY(td_code_files_find(files, note->text, note->file, &mapping.module));
	return td_vec_push(&process->space.mappings, mapping);
}

static struct td_error *add_notes(struct td_snapshot *snapshot, const struct td_rings *rings,
				  struct td_code_files *files)
{
	const struct td_note *note;
	for (size_t offset = 0; (note = td_rings_next_note(rings, &offset));) {
		enum td_note_kind kind = note->kind;
		struct td_process *process = td_snapshot_process(snapshot, note->pid);
		if (kind == TD_NOTE_UNTRACED)
			TD_TRY(td_snapshot_warn_untraced(snapshot, note->text));
		else if (process && kind == TD_NOTE_MAPPING)
			TD_TRY(add_mapping(files, process, note));
		else if (process && kind == TD_NOTE_EXEC)
			TD_TRY(td_snapshot_add_exec(process, note->tsc));
	}
	if (!rings->shared->lost_notes)
		return NULL;
	return td_warn(&snapshot->bundle->warnings, "lost-mappings",
		       "the command mapped code too often, so the last mappings are missing");
}

struct td_error *td_emulator_snapshot(const struct td_rings *rings, struct td_code_files *files,
				      uint64_t pid, const char *folder, struct td_bundle *bundle)
{
	TD_CLEANUP(td_snapshot_deinit)
	struct td_snapshot snapshot = td_snapshot_begin(folder, bundle, pid, rings->shared->tsc);
	// Threads first: the notes then cover all the code in their packets.
	TD_TRY(add_threads(&snapshot, rings));
	TD_TRY(add_notes(&snapshot, rings, files));
	return td_snapshot_finish(&snapshot, files);
}
