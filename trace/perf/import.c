#include "trace/perf/import.h"

#include <stdio.h>

#include "base/text.h"
#include "trace/perf/cpu_switches.h"
#include "trace/perf/filter.h"
#include "trace/perf/packets.h"
#include "trace/perf/tasks.h"

struct importer {
	struct td_perf_file file;
	struct td_perf_survey survey;
	struct td_perf_tasks tasks;
};

static void importer_deinit(struct importer *importer)
{
	td_perf_tasks_deinit(&importer->tasks);
	td_perf_survey_deinit(&importer->survey);
	td_perf_file_deinit(&importer->file);
}

static struct td_error *apply_mmap(struct importer *importer, struct td_perf_record *record)
{
	struct td_perf_mmap *mmap = &record->mmap;
	// The name goes on with that of a symbol, whose address is in `file_offset`.
	if (mmap->is_kernel && td_starts_with(mmap->path, TD_PERF_KERNEL_PATH))
		mmap->path = TD_PERF_KERNEL_PATH;
	td_perf_build_ids_apply(&importer->survey.build_ids, mmap);
	if (mmap->is_kernel && importer->survey.traces_kernel)
		return td_perf_tasks_map_kernel(&importer->tasks, mmap);
	return td_perf_tasks_apply(&importer->tasks, record);
}

static struct td_error *apply_notes(struct importer *importer)
{
	const struct td_writer *kept = &importer->survey.note_bytes;
	td_vec_each (note, &importer->survey.notes) {
		struct td_perf_record record;
		TD_TRY(td_perf_record_next((struct td_bytes){ (uint8_t *)kept->data, kept->size },
					   &(size_t){ note->offset }, &record));
		TD_TRY(td_perf_file_parse(&importer->file, &record));
		bool is_mmap = record.type == PERF_RECORD_MMAP || record.type == PERF_RECORD_MMAP2;
		TD_TRY(is_mmap ? apply_mmap(importer, &record) :
				 td_perf_tasks_apply(&importer->tasks, &record));
	}
	return NULL;
}

static struct td_error *add_task(struct td_perf_tasks *tasks, uint32_t pid, uint32_t tid,
				 const char *name)
{
	if (td_perf_tasks_thread(tasks, tid))
		return NULL;
	const struct td_perf_record record = {
		.type = PERF_RECORD_COMM, .pid = pid, .tid = tid, .comm.name = name
	};
	return td_perf_tasks_apply(tasks, &record);
}

// A task that was traced is listed, even if no record describes it.
static struct td_error *add_unnamed_tasks(struct importer *importer)
{
	const struct td_perf_survey *survey = &importer->survey;
	struct td_perf_tasks *tasks = &importer->tasks;
	// CPU-wide switches also name tasks that have nothing to do with the recording.
	if (survey->is_system_wide || !survey->has_cpu_wide_switches) {
		td_vec_each (task, &survey->switched)
			TD_TRY(add_task(tasks, (uint32_t)(*task >> 32), (uint32_t)*task, ""));
	}
	td_vec_each (lane, &survey->lanes) {
		char name[24];
		snprintf(name, sizeof(name), "swapper/%u", lane->id);
		if (lane->chunks.count && !survey->is_per_cpu)
			TD_TRY(add_task(tasks, lane->id, lane->id, ""));
		else if (lane->chunks.count && td_perf_traces_idle_tasks(survey))
			TD_TRY(add_task(tasks, 0, TD_PERF_IDLE_TID + lane->id, name));
	}
	return NULL;
}

// perf describes every process of the system. Nobody needs the files of those that slept.
static struct td_error *forget_code_of_sleepers(struct importer *importer)
{
	const struct td_perf_survey *survey = &importer->survey;
	if (!survey->is_system_wide || !survey->has_cpu_wide_switches)
		return NULL;
	TD_CLEANUP(td_map_free) struct td_map awake = { 0 };
	td_vec_each (thread, &importer->tasks.threads)
		if (thread->was_traced ||
		    td_map_get(&survey->switched_tids, thread->tid) != TD_NONE)
			TD_TRY(td_map_put(&awake, thread->pid, 0));
	td_vec_each (process, &importer->tasks.processes)
		if (td_map_get(&awake, process->pid) == TD_NONE)
			process->mappings.count = 0;
	return NULL;
}

static struct td_error *warn(const struct td_perf_survey *survey, struct td_warnings *warnings)
{
	if (survey->is_per_cpu && !survey->has_switches)
		TD_TRY(td_warn(
			warnings, "no-switches",
			"the perf.data has no context-switch records, so a CPU's trace goes to the task that began it; record with --switch-events or --per-thread"));
	if (survey->may_be_cut)
		TD_TRY(td_warn(
			warnings, "truncated",
			"the perf.data is a pipe that ends in the middle of a round of records, so its end is missing, unless perf inject reordered it"));
	if (survey->has_partial_data)
		TD_TRY(td_warn(
			warnings, "partial-trace",
			"the kernel reported holes in the trace without saying where, as it does while a virtual machine runs"));
	return NULL;
}

static struct td_error *outline(struct importer *importer, int fd, uint64_t max_unpacked_bytes,
				struct td_bundle *bundle)
{
	TD_TRY(td_perf_file_open(&importer->file, fd, max_unpacked_bytes));
	TD_TRY(td_perf_survey(&importer->file, &importer->survey));
	TD_TRY(apply_notes(importer));
	TD_TRY(add_unnamed_tasks(importer));
	TD_TRY(forget_code_of_sleepers(importer));
	bundle->mode = importer->survey.is_per_cpu ? TD_PER_CPU : TD_PER_THREAD;
	bundle->clock = importer->survey.clock;
	if (importer->survey.filter)
		TD_TRY(td_perf_filter_export(importer->survey.filter, bundle));
	TD_TRY(td_perf_header_export(&importer->file, bundle));
	TD_TRY(td_perf_tasks_export(&importer->tasks, bundle));
	return warn(&importer->survey, &bundle->warnings);
}

struct td_error *td_perf_outline(int fd, struct td_bundle *bundle, char **ret_release)
{
	TD_CLEANUP(importer_deinit) struct importer importer = { 0 };
	TD_TRY(outline(&importer, fd, UINT64_MAX, bundle));
	TD_TRY_ALLOC(*ret_release, strdup(td_perf_header_release(&importer.file) ?: ""));
	return NULL;
}

static struct td_error *store_stream(const struct importer *importer, uint64_t id,
				     struct td_spool *spool, struct td_stream *stream)
{
	const struct td_perf_survey *survey = &importer->survey;
	uint32_t index = td_map_get(&survey->lane_by_id, id);
	if (index == TD_NONE || !survey->lanes.items[index].chunks.count)
		return NULL;
	return td_perf_packets_store(&importer->file, &survey->lanes.items[index],
				     survey->is_snapshot, spool, stream);
}

static struct td_error *store_threads(const struct importer *importer, struct td_spool *spool,
				      struct td_bundle *bundle)
{
	td_vec_each (process, &bundle->processes)
		td_vec_each (thread, &process->threads)
			TD_TRY(store_stream(importer, thread->tid, spool, &thread->stream));
	return NULL;
}

static int compare_cpus(const void *a, const void *b)
{
	return TD_COMPARE(((const struct td_cpu *)a)->id, ((const struct td_cpu *)b)->id);
}

static struct td_error *store_cpus(struct importer *importer, struct td_spool *spool,
				   struct td_bundle *bundle)
{
	td_vec_each (lane, &importer->survey.lanes)
		if (lane->chunks.count)
			TD_TRY(td_vec_push(&bundle->cpus, (struct td_cpu){ lane->id }));
	td_vec_sort(&bundle->cpus, compare_cpus);
	td_vec_each (cpu, &bundle->cpus)
		TD_TRY(store_stream(importer, cpu->id, spool, &cpu->stream));
	return td_perf_cpu_switches_store(&importer->file, &importer->survey, spool, bundle);
}

struct td_error *td_perf_import(int fd, struct td_spool *spool, struct td_bundle *bundle)
{
	TD_CLEANUP(importer_deinit) struct importer importer = { 0 };
	TD_TRY(outline(&importer, fd, spool->limits.max_bytes, bundle));
	return bundle->mode == TD_PER_CPU ? store_cpus(&importer, spool, bundle) :
					    store_threads(&importer, spool, bundle);
}
