#include "trace/perf/tasks.h"

#include <stdio.h>
#include <string.h>

// The id that the kernel gives for a task that is being torn down.
#define NO_TASK UINT32_MAX

void td_perf_tasks_deinit(struct td_perf_tasks *tasks)
{
	td_vec_each (process, &tasks->processes) {
		td_vec_free(&process->mappings);
		td_vec_free(&process->live);
		td_vec_free(&process->execs_ns);
	}
	td_vec_free(&tasks->processes);
	td_vec_free(&tasks->kernel.mappings);
	td_vec_free(&tasks->kernel.live);
	td_vec_free(&tasks->threads);
	td_map_free(&tasks->by_pid);
	td_map_free(&tasks->by_tid);
	td_names_deinit(&tasks->texts);
	*tasks = (struct td_perf_tasks){ 0 };
}

static struct td_perf_process *find_process(const struct td_perf_tasks *tasks, uint32_t pid)
{
	uint32_t index = td_map_get(&tasks->by_pid, pid);
	return index < tasks->processes.count ? &tasks->processes.items[index] : NULL;
}

static struct td_perf_thread *find_thread(const struct td_perf_tasks *tasks, uint32_t tid)
{
	uint32_t index = td_map_get(&tasks->by_tid, tid);
	return index < tasks->threads.count ? &tasks->threads.items[index] : NULL;
}

const struct td_perf_thread *td_perf_tasks_thread(const struct td_perf_tasks *tasks, uint32_t tid)
{
	return find_thread(tasks, tid);
}

// Finds the record's task, and adds it if it is new.
static struct td_error *meet(struct td_perf_tasks *tasks, const struct td_perf_record *record,
			     struct td_perf_process **ret_process,
			     struct td_perf_thread **ret_thread)
{
	uint32_t process = td_map_get(&tasks->by_pid, record->pid);
	if (process == TD_NONE) {
		process = (uint32_t)tasks->processes.count;
		TD_TRY(td_vec_push(&tasks->processes, (struct td_perf_process){ record->pid }));
		TD_TRY(td_map_put(&tasks->by_pid, record->pid, process));
	}
	uint32_t thread = td_map_get(&tasks->by_tid, record->tid);
	if (thread == TD_NONE) {
		thread = (uint32_t)tasks->threads.count;
		TD_TRY(td_vec_push(&tasks->threads, (struct td_perf_thread){ .tid = record->tid }));
		TD_TRY(td_map_put(&tasks->by_tid, record->tid, thread));
	}
	*ret_process = &tasks->processes.items[process];
	*ret_thread = &tasks->threads.items[thread];
	(*ret_thread)->pid = record->pid;
	return NULL;
}

static struct td_error *add_mapping(struct td_perf_tasks *tasks, struct td_perf_process *process,
				    struct td_perf_mapping mapping)
{
	if (tasks->mapping_count == TD_PERF_MAX_MAPPINGS)
		return td_error_new(TD_TOO_LARGE,
				    "the recording has over %d mappings; record fewer processes",
				    TD_PERF_MAX_MAPPINGS);
	tasks->mapping_count++;
	TD_TRY(td_vec_push(&process->mappings, mapping));
	return td_vec_push(&process->live, (uint32_t)process->mappings.count - 1);
}

static struct td_error *count_comparisons(struct td_perf_tasks *tasks,
					  const struct td_perf_process *process)
{
	tasks->comparisons +=
		process->live.count - TD_MIN(process->live.count, TD_PERF_USUAL_MAPPINGS);
	if (tasks->comparisons <= TD_PERF_MAX_COMPARISONS)
		return NULL;
	return td_error_new(
		TD_TOO_LARGE,
		"process %u has too many mappings of code at once (%zu); record for a shorter time",
		process->pid, process->live.count);
}

// Ends the mappings that lie wholly in a range. Returns whether there were any.
static bool end_mappings(struct td_perf_process *process, uint64_t start, uint64_t end,
			 uint64_t time_ns)
{
	size_t kept = 0, before = process->live.count;
	td_vec_each (index, &process->live) {
		struct td_perf_mapping *mapping = &process->mappings.items[*index];
		if (mapping->address < start || mapping->address + mapping->length > end) {
			process->live.items[kept++] = *index;
			continue;
		}
		mapping->has_ended = true;
		mapping->until_ns = time_ns;
	}
	process->live.count = kept;
	return kept < before;
}

bool td_perf_tasks_has_mapping(const struct td_perf_tasks *tasks, uint32_t pid,
			       const struct td_perf_mmap *mmap)
{
	const struct td_perf_process *process = find_process(tasks, pid);
	uint64_t end = mmap->address + mmap->length;
	for (size_t i = process ? process->live.count : 0; i--;) {
		const struct td_perf_mapping *known =
			&process->mappings.items[process->live.items[i]];
		uint64_t known_end = known->address + known->length;
		if (known_end <= mmap->address || known->address >= end)
			continue;
		char *const *texts = tasks->texts.list.items;
		return known->address <= mmap->address && known_end >= end &&
		       known->address - known->file_offset == mmap->address - mmap->file_offset &&
		       !strcmp(texts[known->path], mmap->path) &&
		       (!*mmap->build_id || !strcmp(texts[known->build_id], mmap->build_id));
	}
	return false;
}

static bool names_a_file(const char *path)
{
	return (path[0] == '/' && path[1] != '/') || !strcmp(path, "[vdso]");
}

static struct td_error *add_mmap(struct td_perf_tasks *tasks, struct td_perf_process *process,
				 const struct td_perf_mmap *mmap, uint64_t time_ns)
{
	struct td_perf_mapping mapping = { .address = mmap->address,
					   .length = mmap->length,
					   .file_offset = mmap->file_offset,
					   .from_ns = time_ns };
	TD_TRY(td_names_intern(&tasks->texts, mmap->path, &mapping.path));
	TD_TRY(td_names_intern(&tasks->texts, mmap->build_id, &mapping.build_id));
	return add_mapping(tasks, process, mapping);
}

struct td_error *td_perf_tasks_map_kernel(struct td_perf_tasks *tasks,
					  const struct td_perf_mmap *mmap)
{
	// The last one may be given all the rest of the address space.
	struct td_perf_mmap bounded = *mmap;
	bounded.length =
		TD_MIN(mmap->length, UINT64_MAX - TD_MAX(mmap->address, mmap->file_offset));
	return bounded.length && *mmap->path ? add_mmap(tasks, &tasks->kernel, &bounded, 0) : NULL;
}

static struct td_error *apply_mmap(struct td_perf_tasks *tasks, struct td_perf_process *process,
				   const struct td_perf_mmap *mmap, uint64_t time_ns)
{
	TD_TRY(count_comparisons(tasks, process));
	if (!mmap->length || mmap->length > UINT64_MAX - TD_MAX(mmap->address, mmap->file_offset) ||
	    td_perf_tasks_has_mapping(tasks, process->pid, mmap))
		return NULL;
	end_mappings(process, mmap->address, mmap->address + mmap->length, time_ns);
	if (!names_a_file(mmap->path)) {
		tasks->has_anonymous_code |= !*mmap->path || !strcmp(mmap->path, "//anon");
		return NULL;
	}
	return add_mmap(tasks, process, mmap, time_ns);
}

static struct td_error *apply_fork(struct td_perf_tasks *tasks, struct td_perf_process *process,
				   struct td_perf_thread *thread,
				   const struct td_perf_record *record)
{
	const struct td_perf_thread *creator = find_thread(tasks, record->parent.tid);
	if (creator)
		memmove(thread->name, creator->name, sizeof(thread->name));
	thread->was_forked = true;
	thread->has_exited = false;

	// With this flag, perf describes a process that ran already; its own mappings follow.
	const struct td_perf_process *parent = find_process(tasks, record->parent.pid);
	if (!parent || parent == process || record->pid != record->tid ||
	    record->misc & PERF_RECORD_MISC_FORK_EXEC)
		return NULL;
	bool is_reused = end_mappings(process, 0, UINT64_MAX, record->sample.time_ns);
	td_vec_each (index, &parent->live) {
		struct td_perf_mapping copy = parent->mappings.items[*index];
		copy.from_ns = is_reused ? record->sample.time_ns : 0;
		TD_TRY(add_mapping(tasks, process, copy));
	}
	return NULL;
}

static bool tells_of_a_task(const struct td_perf_record *record)
{
	if (record->pid == NO_TASK || record->tid == NO_TASK || !record->tid)
		return false;
	if (record->type == PERF_RECORD_MMAP || record->type == PERF_RECORD_MMAP2)
		return record->mmap.is_code && !record->mmap.is_kernel;
	return record->type == PERF_RECORD_COMM || record->type == PERF_RECORD_FORK ||
	       record->type == PERF_RECORD_EXIT || record->type == PERF_RECORD_ITRACE_START;
}

struct td_error *td_perf_tasks_apply(struct td_perf_tasks *tasks,
				     const struct td_perf_record *record)
{
	uint64_t time_ns = record->sample.time_ns;
	tasks->latest_ns = TD_MAX(tasks->latest_ns, time_ns);
	if (record->type == PERF_RECORD_LOST)
		tasks->lost_records += record->lost_count;
	if (!tells_of_a_task(record))
		return NULL;

	struct td_perf_process *process;
	struct td_perf_thread *thread;
	TD_TRY(meet(tasks, record, &process, &thread));
	switch (record->type) {
	case PERF_RECORD_MMAP:
	case PERF_RECORD_MMAP2:
		return apply_mmap(tasks, process, &record->mmap, time_ns);
	case PERF_RECORD_FORK:
		return apply_fork(tasks, process, thread, record);
	case PERF_RECORD_COMM:
		snprintf(thread->name, sizeof(thread->name), "%s", record->comm.name);
		if (record->comm.is_exec && end_mappings(process, 0, UINT64_MAX, time_ns))
			return td_vec_push(&process->execs_ns, time_ns);
		return NULL;
	default:
		thread->has_exited = record->type == PERF_RECORD_EXIT;
		thread->was_traced |= record->type == PERF_RECORD_ITRACE_START;
		return NULL;
	}
}

static uint64_t to_tsc(const struct td_clock *clock, uint64_t ns)
{
	return clock->time_mult && ns ? td_clock_to_tsc(clock, ns) : 0;
}

// `modules` leads from a path and build id to their module in the bundle.
static struct td_error *export_module(const struct td_perf_tasks *tasks,
				      const struct td_perf_mapping *mapping, struct td_map *modules,
				      struct td_bundle *bundle, uint32_t *ret)
{
	uint64_t key = (uint64_t)mapping->path << 32 | mapping->build_id;
	*ret = td_map_get(modules, key);
	if (*ret != TD_NONE)
		return NULL;
	*ret = (uint32_t)bundle->modules.count;
	TD_TRY(td_vec_push(&bundle->modules, (struct td_module){ 0 }));
	struct td_module *module = td_vec_last(&bundle->modules);
	char *const *texts = tasks->texts.list.items;
	TD_TRY_ALLOC(module->system_path, strdup(texts[mapping->path]));
	if (*texts[mapping->build_id])
		TD_TRY_ALLOC(module->build_id, strdup(texts[mapping->build_id]));
	return td_map_put(modules, key, *ret);
}

static struct td_error *export_space(const struct td_perf_tasks *tasks,
				     const struct td_perf_process *from, struct td_map *modules,
				     struct td_bundle *bundle, struct td_space *space)
{
	const struct td_clock *clock = &bundle->clock;
	td_vec_each (mapping, &from->mappings) {
		struct td_mapping timed = { .address = mapping->address,
					    .length = mapping->length,
					    .file_offset = mapping->file_offset,
					    .from_tsc = to_tsc(clock, mapping->from_ns),
					    .until_tsc = to_tsc(clock, mapping->until_ns) };
		if (timed.until_tsc && timed.until_tsc <= timed.from_tsc)
			continue;
		TD_TRY(export_module(tasks, mapping, modules, bundle, &timed.module));
		TD_TRY(td_vec_push(&space->mappings, timed));
	}
	return NULL;
}

static struct td_error *export_process(const struct td_perf_tasks *tasks,
				       const struct td_perf_process *from, struct td_map *modules,
				       struct td_bundle *bundle)
{
	const struct td_clock *clock = &bundle->clock;
	TD_TRY(td_vec_push(&bundle->processes, (struct td_process){ .pid = from->pid }));
	struct td_process *process = td_vec_last(&bundle->processes);
	TD_TRY(export_space(tasks, from, modules, bundle, &process->space));
	td_vec_each (exec_ns, &from->execs_ns) {
		if (to_tsc(clock, *exec_ns))
			TD_TRY(td_vec_push(&process->exec_tscs, to_tsc(clock, *exec_ns)));
	}
	return NULL;
}

static const struct td_perf_mapping *find_untimed_end(const struct td_perf_process *process,
						      const struct td_clock *clock)
{
	td_vec_each (mapping, &process->mappings)
		if (mapping->has_ended && !to_tsc(clock, mapping->until_ns))
			return mapping;
	return NULL;
}

static struct td_error *export_warnings(const struct td_perf_tasks *tasks, struct td_bundle *bundle)
{
	if (tasks->lost_records)
		TD_TRY(td_warn(
			&bundle->warnings, "lost-records",
			"the kernel dropped %lu side-band records, so threads or modules may be missing",
			tasks->lost_records));
	if (tasks->has_anonymous_code)
		TD_TRY(td_warn(
			&bundle->warnings, "anonymous-code",
			"the program has executable memory that is in no file, as a JIT compiler makes; code there cannot be decoded"));
	td_vec_each (process, &tasks->processes) {
		if (process->execs_ns.count && !to_tsc(&bundle->clock, process->execs_ns.items[0]))
			return td_warn(
				&bundle->warnings, "untimed-exec",
				"process %u changed its program, and the trace has no timestamps to tell when; where the programs share addresses, the last one's code is used",
				process->pid);
		const struct td_perf_mapping *replaced = find_untimed_end(process, &bundle->clock);
		if (replaced)
			return td_warn(
				&bundle->warnings, "untimed-mapping",
				"process %u put other code in the place of %s, and nothing tells when; the later code is used throughout, so record with timestamps (perf record -T)",
				process->pid, tasks->texts.list.items[replaced->path]);
	}
	return NULL;
}

struct td_error *td_perf_tasks_export(const struct td_perf_tasks *tasks, struct td_bundle *bundle)
{
	TD_CLEANUP(td_map_free) struct td_map modules = { 0 };
	td_vec_each (process, &tasks->processes)
		TD_TRY(export_process(tasks, process, &modules, bundle));
	TD_TRY(export_space(tasks, &tasks->kernel, &modules, bundle, &bundle->kernel));
	td_vec_each (thread, &tasks->threads) {
		struct td_process *process =
			&bundle->processes.items[td_map_get(&tasks->by_pid, thread->pid)];
		TD_TRY(td_vec_push(&process->threads, (struct td_thread){ .tid = thread->tid }));
		if (*thread->name)
			TD_TRY_ALLOC(td_vec_last(&process->threads)->name, strdup(thread->name));
	}
	return export_warnings(tasks, bundle);
}
