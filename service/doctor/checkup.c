#include "service/doctor/checkup.h"

#include <fcntl.h>
#include <inttypes.h>

#include "base/text.h"
#include "collector/supervisor.h"
#include "service/doctor/specimen.h"
#include "service/input/folder.h"
#include "trace/index/build.h"
#include "trace/replay/cursor.h"

#define TIMEOUT_MS 20000

void td_checkup_deinit(struct td_checkup *checkup)
{
	td_warnings_deinit(&checkup->warnings);
}

static void intervals_deinit(struct td_intervals *intervals)
{
	td_vec_free(intervals);
}

static struct td_error *compare_thread(const struct td_replay_thread *thread, bool is_child)
{
	TD_CLEANUP(intervals_deinit) struct td_intervals path = { 0 };
	TD_TRY(td_specimen_path(is_child, &path));
	struct td_interval *next = path.items, *end = next + path.count;
	TD_AUTO_CURSOR struct td_cursor cursor = { .thread = thread };
	if (thread->instructions)
		TD_TRY(td_cursor_seek(&cursor, 0));
	for (uint64_t index = 0; index < thread->instructions;) {
		struct td_cursor_item item;
		TD_TRY(td_cursor_next(&cursor, &item));
		if (td_cursor_item_is_end(&item))
			break;
		if (item.mark)
			continue;
		const struct td_block *block = td_trace_block(thread->trace, item.block);
		for (unsigned i = 0, offset = 0; i < block->count;
		     offset += block->lengths[i++], index++) {
			if (next == end)
				return td_error_new(
					TD_INVALID,
					"it goes on after the exit, at instruction %" PRIu64,
					index);
			if (block->address + offset != next->start)
				return td_error_new(TD_INVALID,
						    "instruction %" PRIu64 " is at 0x%" PRIx64
						    ", and should be at 0x%" PRIx64,
						    index, block->address + offset, next->start);
			next->start += block->lengths[i];
			next += next->start >= next->end;
		}
	}
	if (next == end)
		return NULL;
	return td_error_new(TD_INVALID,
			    "it ends after %" PRIu64
			    " instructions, and should go on at 0x%" PRIx64,
			    thread->instructions, next->start);
}

static struct td_error *compare_process(struct td_trace *trace, size_t number,
					struct td_checkup *checkup)
{
	const char *name = number ? "child" : "parent";
	if (number >= trace->bundle.processes.count)
		return td_error_new(TD_INVALID, "the trace lacks the %s", name);
	struct td_replay_thread thread;
	TD_TRY(td_error_wrap(
		td_trace_thread(trace, trace->bundle.processes.items[number].pid, &thread) ?:
			compare_thread(&thread, number),
		"the %s's path is wrong", name));
	checkup->instructions += thread.instructions;
	return NULL;
}

static struct td_error *compare(const struct td_bundle *bundle, const char *folder,
				struct td_checkup *checkup)
{
	int here = AT_FDCWD;
	struct td_files files = td_files_in_folder(&here);
	TD_AUTO_FREE char *path = NULL;
	TD_TRY_ALLOC(path, td_format("%s/index", folder));
	TD_CLEANUP(td_index_summary_deinit) struct td_index_summary summary = { 0 };
	TD_TRY(td_index_build(bundle, &files, &(struct td_index_options){ 1 }, path, &summary));
	checkup->warnings = summary.warnings;
	summary.warnings = (struct td_warnings){ 0 };

	struct td_bytes image;
	TD_TRY(td_files_map(&files, path, &image));
	TD_CLEANUP(td_index_close) struct td_index_db db = { 0 };
	TD_TRY(td_index_open(&db, image));
	TD_CLEANUP(td_trace_closep) struct td_trace *trace = NULL;
	TD_TRY(td_trace_open(&db, &files, &trace));
	TD_TRY(compare_process(trace, 0, checkup));
	// Without timestamps, Intel PT comes too late for the child's start.
	return checkup->settings.tsc ? compare_process(trace, 1, checkup) : NULL;
}

struct td_error *td_checkup_run(struct td_collect_config config, struct td_checkup *checkup)
{
	TD_CLEANUP(td_scratch_freep) char *folder = NULL;
	TD_TRY(td_scratch_new(&folder));
	TD_AUTO_FREE char *program = NULL;
	TD_TRY_ALLOC(program, td_format("%s/specimen", folder));
	TD_TRY(td_specimen_write(program));
	config.command = (char *[]){ program, NULL };
	config.detached = config.no_output = true;

	TD_CLEANUP(td_supervisor_deinit) struct td_supervisor supervisor = { 0 };
	TD_TRY(td_supervisor_start(&supervisor, &config, TIMEOUT_MS));
	checkup->settings = *td_collector_settings(supervisor.collector);
	while (!supervisor.has_ended && !supervisor.timed_out)
		TD_TRY(td_supervisor_wait(&supervisor, TIMEOUT_MS));
	if (supervisor.timed_out)
		return td_error_new(TD_INTERNAL, "the program did not end in %d s",
				    TIMEOUT_MS / 1000);
	TD_CLEANUP(td_bundle_deinit) struct td_bundle bundle = { 0 };
	TD_TRY(td_supervisor_snapshot(&supervisor, folder, &bundle));
	if (bundle.recording.signal)
		return td_error_new(TD_INTERNAL, "the program died of %s", bundle.recording.signal);
	if (bundle.recording.exit_status)
		return td_error_new(TD_INTERNAL, "the program exited with %d, and not 0",
				    (int)bundle.recording.exit_status);
	return compare(&bundle, folder, checkup);
}
