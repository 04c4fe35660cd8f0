#include "collector/translator/snapshot.h"

#include <fcntl.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "base/text.h"

static struct td_error *write_packets(const struct td_clip *packets, const char *path)
{
	TD_AUTO_CLOSE int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
	if (fd < 0)
		return td_error_os("cannot create '%s'", path);
	TD_AUTO_WRITER struct td_writer out = { .sink = td_sink_fd, .context = &fd };
	TD_TRY(td_clip_read(packets, 0, UINT64_MAX, &out));
	TD_TRY(td_error_wrap(td_writer_finish(&out), "%s", path));
	return close(td_take_fd(&fd)) < 0 ? td_error_os("cannot write '%s'", path) : NULL;
}

static struct td_error *add_thread(struct td_slots *slots, struct td_translated_thread *thread,
				   struct td_snapshot *snapshot, struct td_map *pids)
{
	TD_CLEANUP(td_thread_view_deinit) struct td_thread_view view = { 0 };
	TD_TRY(td_slots_view(slots, thread, &view));
	if (!view.packets.size)
		return NULL;
	struct td_recorded_thread recorded = { .pid = thread->pid,
					       .tid = thread->tid,
					       .name = view.name,
					       .has_wrapped = view.packets.has_wrapped,
					       .ending_tsc = view.ending_tsc,
					       .fatal_signal = view.fatal_signal };
	const char *path;
	TD_TRY(td_snapshot_add_thread(snapshot, &recorded, &path));
	TD_TRY(td_map_put(pids, thread->process, thread->pid));
	struct td_process *process = td_snapshot_process(snapshot, thread->pid);
	struct td_stream *stream = &td_vec_last(&process->threads)->stream;
	td_vec_each (offset, &view.packets.loss_offsets)
		TD_TRY(td_vec_push(&stream->losses, (struct td_loss){ .offset = *offset }));
	if (view.packets.plain_fd < 0)
		return write_packets(&view.packets, path);
	free(stream->file);
	TD_TRY_ALLOC(stream->file, td_format("/proc/self/fd/%d", view.packets.plain_fd));
	return NULL;
}

// The end of a run is worth more than none of it. Saving may take as much room again.
static void fit_disk(struct td_frame_spool *spool, const char *folder)
{
	struct statvfs disk;
	if (!statvfs(folder, &disk) && disk.f_blocks)
		td_frame_spool_shrink(spool, disk.f_bavail * disk.f_frsize / 2);
}

struct td_error *td_translator_snapshot(struct td_slots *slots, struct td_snapshot *snapshot)
{
	td_slots_catch_up(slots);
	fit_disk(slots->spool, snapshot->folder);
	TD_CLEANUP(td_map_free) struct td_map pids = { 0 };
	for (size_t i = 0, count = td_translated_threads_count(&slots->threads); i < count; i++)
		TD_TRY(add_thread(slots, td_translated_threads_at(&slots->threads, i), snapshot,
				  &pids));
	// A thread may have run code that another one has announced since.
	td_slots_catch_up(slots);
	TD_TRY(td_slots_warn(slots, snapshot));
	const struct td_bundle *bundle = snapshot->bundle;
	if (!bundle->processes.count && bundle->warnings.list.count)
		return td_error_new(TD_CONFLICT, "%s", bundle->warnings.list.items[0].detail);
	return td_spaces_finish(slots->spaces, snapshot, &pids);
}
