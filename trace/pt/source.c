#include "trace/pt/source.h"

#include "trace/bundle/switches.h"
#include "trace/pt/errata.h"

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
	*source = (struct td_source){ .bundle = bundle,
				      .files = *files,
				      .errata = td_errata_of(&bundle->cpu_info) };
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

// Leaves *ret alone if there is none. Damage is reported when the schedule is read.
static struct td_error *find_first_switch(const struct td_source *source, const struct td_cpu *cpu,
					  uint64_t *ret)
{
	TD_CLEANUP(td_file_unmap) struct td_bytes records = { 0 };
	TD_TRY(td_files_map(&source->files, cpu->switches_file, &records));
	struct td_switch record = { .kind = TD_SWITCH_OTHER };
	for (size_t offset = 0; record.kind != TD_SWITCH_IN && record.kind != TD_SWITCH_OUT;) {
		TD_CLEANUP(td_error_freep)
		struct td_error *err = td_switch_next(records, &offset, &record);
		if (err || record.kind == TD_SWITCH_END)
			return NULL;
	}
	*ret = td_clock_to_tsc(&source->bundle->clock, record.time_ns);
	return NULL;
}

// The times of switches and mappings have all 64 bits, which packets lack.
static struct td_error *seek_reference(struct td_source *source)
{
	const struct td_bundle *bundle = source->bundle;
	uint64_t tsc = 0;
	td_vec_each (cpu, &bundle->cpus) {
		if (!tsc && cpu->switches_file && bundle->clock.time_mult)
			TD_TRY(find_first_switch(source, cpu, &tsc));
	}
	td_vec_each (space, &source->code.spaces) {
		if (!tsc && space->changes.count)
			tsc = *td_vec_last(&space->changes);
	}
	source->reference_tsc = tsc;
	source->has_sought_reference = true;
	return NULL;
}

struct td_error *td_source_load_track(struct td_source *source, struct td_track *track)
{
	if (!source->has_sought_reference)
		TD_TRY(seek_reference(source));
	track->errata = source->errata;
	track->reference_tsc = source->reference_tsc;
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
