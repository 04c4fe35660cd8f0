#include "trace/pt/source.h"

static struct td_error *add_process(struct td_source *source, uint32_t number)
{
	const struct td_bundle *bundle = source->bundle;
	const struct td_process *process = &bundle->processes.items[number];
	TD_TRY(td_map_put(&source->process_by_pid, process->pid, number));
	td_vec_each (thread, &process->threads) {
		TD_TRY(td_map_put(&source->process_by_tid, thread->tid, number));
		struct td_track track = { .stream = &thread->stream,
					  .clock = &bundle->clock,
					  .cpu = NULL,
					  .process = number,
					  .tid = thread->tid };
		if (thread->stream.file)
			TD_TRY(td_vec_push(&source->tracks, track));
	}
	return NULL;
}

struct td_error *td_source_init(struct td_source *source, const struct td_bundle *bundle,
				const struct td_files *files)
{
	*source = (struct td_source){ .bundle = bundle, .files = *files };
	for (uint32_t i = 0; i < bundle->processes.count; i++)
		TD_TRY(add_process(source, i));
	td_vec_each (cpu, &bundle->cpus) {
		struct td_track track = { .stream = &cpu->stream,
					  .clock = &bundle->clock,
					  .cpu = cpu,
					  .process = 0,
					  .tid = cpu->id };
		if (cpu->stream.file)
			TD_TRY(td_vec_push(&source->tracks, track));
	}
	TD_TRY(td_codemap_init(&source->code, bundle, files));
	return td_blocks_init(&source->blocks, &source->code);
}

void td_source_deinit(struct td_source *source)
{
	td_vec_each (track, &source->tracks) {
		td_file_unmap(&track->bytes);
		td_schedule_deinit(&track->schedule);
	}
	td_vec_free(&source->tracks);
	td_map_free(&source->process_by_pid);
	td_map_free(&source->process_by_tid);
	td_blocks_deinit(&source->blocks);
	td_codemap_deinit(&source->code);
}

struct td_error *td_source_load_track(struct td_source *source, struct td_track *track)
{
	if (source->bundle->mode == TD_PER_CPU && !track->schedule.turns.count) {
		TD_CLEANUP(td_file_unmap) struct td_bytes records = { 0 };
		if (track->cpu->switches_file)
			TD_TRY(td_files_map(&source->files, track->cpu->switches_file, &records));
		TD_TRY(td_error_wrap(td_schedule_read(records, track->clock, &track->schedule),
				     "the context switches of CPU %u", track->cpu->id));
	}
	if (!track->bytes.data)
		TD_TRY(td_files_map(&source->files, track->stream->file, &track->bytes));
	return NULL;
}

uint32_t td_source_process(const struct td_source *source, const struct td_turn *turn)
{
	if (!turn->has_task)
		return TD_NONE;
	// By tid first, as LLDB does.
	uint32_t process = td_map_get(&source->process_by_tid, turn->tid);
	return process != TD_NONE ? process : td_map_get(&source->process_by_pid, turn->pid);
}

struct td_owner td_source_owner(const struct td_source *source, const struct td_track *track,
				uint64_t tsc)
{
	if (source->bundle->mode != TD_PER_CPU)
		return (struct td_owner){ track->process, track->tid };
	if (!tsc)
		return (struct td_owner){ TD_NONE };
	const struct td_turn *turn = td_schedule_at(&track->schedule, tsc);
	return (struct td_owner){ td_source_process(source, turn), turn->tid, turn };
}
