// Each space's events are replayed in order, parents before their children. A process then gets the
// mappings and patches of each space that it stayed in, cut to the time of that stay.
#include "collector/translator/space_log.h"

#include <fcntl.h>
#include <string.h>

#include "base/search.h"
#include "base/text.h"
#include "collector/modules.h"
#include "collector/translator/generated.h"
#include "collector/translator/protocol.h"
#include "trace/symbols/elf.h"

struct mapped {
	struct td_mapping mapping;
	uint64_t told_tsc; // it may hold from earlier
};

struct space {
	struct td_stay first; // that of the process that made it
	bool is_wanted;	      // by a process of the snapshot
	TD_VEC(struct mapped) files;
	struct td_patch_list patches, file_patches; // all, and without those to generated code
	struct td_mapping generated;		    // with a `module` of TD_NONE if there is none
};

struct opened_module {
	struct td_elf *elf; // NULL if it is missing
	bool is_tried;
};

struct job {
	const struct td_space_log *log;
	const struct td_snapshot *snapshot;
	const struct td_map *pids;
	TD_VEC(struct td_stay) stays;
	TD_VEC(struct space) spaces; // by number
	TD_VEC(struct opened_module) modules;
	uint32_t vdso;		      // a module, or TD_NONE
	TD_VEC(uint32_t) live;	      // the files of the space being replayed that are still mapped
	struct td_patch_list patches; // of all processes
};

static void job_deinit(struct job *job)
{
	td_vec_each (space, &job->spaces) {
		td_vec_free(&space->files);
		td_vec_free(&space->patches);
		td_vec_free(&space->file_patches);
	}
	td_vec_each (module, &job->modules)
		td_elf_closep(&module->elf);
	td_vec_free(&job->stays);
	td_vec_free(&job->spaces);
	td_vec_free(&job->modules);
	td_vec_free(&job->live);
	td_vec_free(&job->patches);
}

// NULL if no thread has told of it.
static struct space *find_space(const struct job *job, uint32_t number)
{
	struct space *all = job->spaces.items;
	size_t i = td_count_leading(j, job->spaces.count, all[j].first.space < number);
	return i < job->spaces.count && all[i].first.space == number ? &all[i] : NULL;
}

// NULL if the snapshot does not have it.
static struct td_process *find_process(const struct job *job, const struct td_stay *stay)
{
	uint32_t pid = td_map_get(job->pids, stay->process);
	return pid == TD_NONE ? NULL : td_snapshot_process(job->snapshot, pid);
}

static struct td_error *add_module(struct td_bundle *bundle, const char *system_path, uint32_t *ret)
{
	*ret = (uint32_t)bundle->modules.count;
	TD_TRY(td_vec_resize(&bundle->modules, *ret + 1));
	TD_TRY_ALLOC(bundle->modules.items[*ret].system_path, strdup(system_path));
	return NULL;
}

static struct td_error *open_module(struct job *job, uint32_t index, const struct td_elf **ret)
{
	if (index >= job->modules.count)
		TD_TRY(td_vec_resize(&job->modules, index + 1));
	struct opened_module *opened = &job->modules.items[index];
	if (!opened->is_tried) {
		opened->is_tried = true;
		struct td_module *module = &job->snapshot->bundle->modules.items[index];
		TD_TRY(td_module_locate(module, job->snapshot->folder, 0));
		TD_AUTO_CLOSE int fd = module->file ? open(module->file, O_RDONLY | O_CLOEXEC) : -1;
		if (fd >= 0)
			td_error_free(td_elf_open(fd, &opened->elf));
	}
	*ret = opened->elf;
	return NULL;
}

// What a decoder finds from `address` on, which is only ever in an executable segment.
static struct td_error *read_file(struct job *job, const struct space *space, uint64_t address,
				  struct td_bytes *ret)
{
	for (size_t i = job->live.count; i--;) {
		const struct td_mapping *mapping = &space->files.items[job->live.items[i]].mapping;
		uint64_t distance = address - mapping->address;
		const struct td_elf *elf = NULL;
		if (distance < mapping->length)
			TD_TRY(open_module(job, mapping->module, &elf));
		for (size_t j = 0; elf && j < elf->segment_count; j++) {
			const struct td_code_segment *segment = &elf->segments[j];
			uint64_t offset = mapping->file_offset + distance;
			uint64_t within = offset - segment->file_offset;
			if (within >= segment->size)
				continue;
			*ret = (struct td_bytes){ elf->bytes.data + offset,
						  TD_MIN(segment->size - within,
							 mapping->length - distance) };
			return NULL;
		}
	}
	return NULL;
}

static struct td_error *map(struct job *job, struct space *space, struct td_mapping mapping,
			    uint64_t tsc)
{
	TD_TRY(td_vec_push(&job->live, (uint32_t)space->files.count));
	return td_vec_push(&space->files, (struct mapped){ mapping, tsc });
}

static struct td_error *map_rest(struct job *job, struct space *space, struct td_mapping ended,
				 uint64_t start, uint64_t end)
{
	if (start >= end)
		return NULL;
	struct td_mapping rest = { ended.module, start, end - start,
				   ended.file_offset + (start - ended.address), ended.until_tsc };
	return map(job, space, rest, rest.from_tsc);
}

static struct td_error *unmap(struct job *job, struct space *space,
			      const struct td_space_event *event)
{
	uint64_t start = event->address, end = start + event->length;
	for (size_t i = job->live.count; i--;) {
		uint32_t *live = &job->live.items[i];
		struct td_mapping *mapping = &space->files.items[*live].mapping;
		if (mapping->address >= end || mapping->address + mapping->length <= start)
			continue;
		mapping->until_tsc = event->tsc;
		struct td_mapping ended = *mapping;
		memmove(live, live + 1, (--job->live.count - i) * sizeof(*live));
		TD_TRY(map_rest(job, space, ended, ended.address, start));
		TD_TRY(map_rest(job, space, ended, end, ended.address + ended.length));
	}
	return NULL;
}

static struct td_error *map_file(struct job *job, struct space *space,
				 const struct td_space_event *event)
{
	if (event->file == TD_NONE && job->vdso == TD_NONE)
		TD_TRY(add_module(job->snapshot->bundle, TD_VDSO_PATH, &job->vdso));
	struct td_mapping mapping = { event->file == TD_NONE ? job->vdso : event->file,
				      event->address, event->length, event->offset,
				      event->is_replacement ? event->tsc : 0 };
	return map(job, space, mapping, event->tsc);
}

static struct td_error *replay_event(struct job *job, struct space *space,
				     struct td_generated *generated,
				     const struct td_space_event *event)
{
	size_t before = generated->patches.count;
	struct td_bytes in_file = { 0 };
	if (event->kind == TD_MESSAGE_CODE && space->is_wanted) {
		struct td_patch code = { 0, event->tsc, event->address, event->length,
					 job->log->code.items + event->offset };
		TD_TRY(read_file(job, space, event->address, &in_file));
		TD_TRY(td_generated_add(generated, code, in_file));
	} else if (event->kind == TD_MESSAGE_UNMAP || event->is_replacement) {
		TD_TRY(unmap(job, space, event));
		TD_TRY(td_generated_erase(generated, event->tsc, event->address, event->length));
	}
	if (generated->patches.count > before && (in_file.size || event->kind != TD_MESSAGE_CODE))
		TD_TRY(td_vec_push(&space->file_patches, *td_vec_last(&generated->patches)));
	return event->kind == TD_MESSAGE_MAPPING ? map_file(job, space, event) : NULL;
}

static struct td_error *inherit(struct job *job, struct space *space)
{
	const struct space *parent = find_space(job, space->first.parent_space);
	if (!parent)
		return NULL;
	uint64_t tsc = space->first.tsc;
	td_vec_each (file, &parent->files) {
		struct td_mapping mapping = file->mapping;
		if (file->told_tsc > tsc || (mapping.until_tsc && mapping.until_tsc <= tsc))
			continue;
		mapping.from_tsc = mapping.until_tsc = 0;
		TD_TRY(map(job, space, mapping, 0));
	}
	return NULL;
}

static struct td_error *save_generated(const struct job *job, struct space *space,
				       const struct td_generated *generated)
{
	// A child of fork may run what its parent generated and named.
	TD_CLEANUP(td_perf_map_deinit) struct td_perf_map names = { 0 };
	for (const struct space *namer = space; namer && !names.symbols.count;
	     namer = find_space(job, namer->first.parent_space))
		TD_TRY(td_perf_map_read(&names, namer->first.pid, job->log->start));
	TD_AUTO_WRITER struct td_writer elf = { 0 };
	struct td_bundle *bundle = job->snapshot->bundle;
	TD_CLEANUP(td_error_freep)
	struct td_error *err =
		td_generated_write(generated, &names, &elf, &space->generated.address);
	if (err && err->code == TD_TOO_LARGE)
		return td_warn(&bundle->warnings, "lost-mappings",
			       "the code that process %u generated is not saved: %s",
			       space->first.pid, err->message);
	TD_TRY(TD_TAKE(err));
	TD_AUTO_FREE char *path = NULL;
	TD_TRY_ALLOC(path, td_format("%s/generated-%u", job->snapshot->folder, space->first.space));
	TD_TRY(td_snapshot_write(path, elf.data, elf.size));
	TD_TRY(add_module(bundle, TD_GENERATED_MODULE, &space->generated.module));
	// A gap is better than bytes that may be out of date.
	space->generated.until_tsc = job->log->lost_tsc;
	return td_module_try_file(td_vec_last(&bundle->modules), TD_TAKE(path));
}

static struct td_error *replay(struct job *job, struct space *space)
{
	TD_CLEANUP(td_generated_deinit) struct td_generated generated = { 0 };
	const struct td_space_log *log = job->log;
	const struct td_space_event *events = log->events.items;
	uint32_t number = space->first.space;
	job->live.count = 0;
	TD_TRY(inherit(job, space));
	for (size_t i = td_count_leading(j, log->events.count, events[j].space < number);
	     i < log->events.count && events[i].space == number; i++) {
		if (!log->lost_tsc || events[i].tsc < log->lost_tsc)
			TD_TRY(replay_event(job, space, &generated, &events[i]));
	}
	if (log->lost_tsc)
		TD_TRY(td_generated_erase(&generated, log->lost_tsc, 0, UINT64_MAX));
	space->patches = generated.patches;
	generated.patches = (struct td_patch_list){ 0 };
	return generated.has_module ? save_generated(job, space, &generated) : NULL;
}

static int compare_events(const void *left, const void *right)
{
	const struct td_space_event *a = left, *b = right;
	return TD_COMPARE(a->space, b->space) ?: TD_COMPARE(a->tsc, b->tsc);
}

static int compare_by_space(const void *left, const void *right)
{
	const struct td_stay *a = left, *b = right;
	return TD_COMPARE(a->space, b->space) ?: TD_COMPARE(a->tsc, b->tsc);
}

static int compare_by_process(const void *left, const void *right)
{
	const struct td_stay *a = left, *b = right;
	return TD_COMPARE(a->process, b->process) ?: TD_COMPARE(a->tsc, b->tsc);
}

static struct td_error *replay_all(struct job *job)
{
	td_vec_sort(&job->stays, compare_by_space);
	td_vec_each (stay, &job->stays) {
		if (stay == job->stays.items || stay->space != stay[-1].space)
			TD_TRY(td_vec_push(&job->spaces,
					   (struct space){ *stay, .generated.module = TD_NONE }));
		td_vec_last(&job->spaces)->is_wanted |= find_process(job, stay) != NULL;
	}
	td_vec_each (space, &job->spaces)
		TD_TRY(replay(job, space));
	return NULL;
}

// A stay, as its process's mappings tell it.
struct span {
	uint64_t from_tsc, until_tsc; // 0 for no bound
};

static struct td_error *add_mapping(struct td_process *process, struct td_mapping mapping,
				    struct span span)
{
	mapping.from_tsc = TD_MAX(mapping.from_tsc, span.from_tsc);
	if (span.until_tsc && (!mapping.until_tsc || span.until_tsc < mapping.until_tsc))
		mapping.until_tsc = span.until_tsc;
	if (mapping.until_tsc && mapping.until_tsc <= mapping.from_tsc)
		return NULL;
	return td_vec_push(&process->space.mappings, mapping);
}

static struct td_error *add_patches(struct job *job, const struct td_process *process,
				    const struct td_patch_list *patches, struct span span)
{
	size_t before = job->patches.count;
	td_vec_each (patch, patches) {
		if (span.until_tsc && patch->tsc >= span.until_tsc)
			break;
		TD_TRY(td_vec_push(&job->patches, *patch));
		td_vec_last(&job->patches)->pid = process->pid;
		td_vec_last(&job->patches)->tsc = TD_MAX(patch->tsc, span.from_tsc);
	}
	if (!span.until_tsc || job->patches.count == before)
		return NULL;
	return td_vec_push(&job->patches,
			   (struct td_patch){ process->pid, span.until_tsc, 0, UINT64_MAX });
}

static struct td_error *add_stay(struct job *job, struct td_process *process,
				 const struct td_stay *stay, struct span span)
{
	const struct space *space = find_space(job, stay->space);
	// Between vfork and exec a child runs no JIT's code, so it is spared the many patches to
	// that.
	bool is_passing = stay->process != space->first.process && span.until_tsc;
	// First, so that files win where they lie between its pieces.
	if (space->generated.module != TD_NONE && !is_passing)
		TD_TRY(add_mapping(process, space->generated, span));
	td_vec_each (file, &space->files)
		if (!span.until_tsc || file->told_tsc <= span.until_tsc)
			TD_TRY(add_mapping(process, file->mapping, span));
	return add_patches(job, process, is_passing ? &space->file_patches : &space->patches, span);
}

static struct td_error *add_stays(struct job *job)
{
	td_vec_sort(&job->stays, compare_by_process);
	td_vec_each (stay, &job->stays) {
		struct td_process *process = find_process(job, stay);
		if (!process)
			continue;
		struct span span = { 0 };
		if (stay > job->stays.items && stay[-1].process == stay->process) {
			span.from_tsc = stay->tsc;
			TD_TRY(td_vec_push(&process->exec_tscs, stay->tsc));
		}
		if (stay < td_vec_last(&job->stays) && stay[1].process == stay->process)
			span.until_tsc = stay[1].tsc;
		TD_TRY(add_stay(job, process, stay, span));
	}
	return NULL;
}

static struct td_error *save_patches(const struct job *job)
{
	struct td_bundle *bundle = job->snapshot->bundle;
	TD_AUTO_WRITER struct td_writer out = { 0 };
	TD_TRY(td_patch_file_write(&job->patches, &out));
	TD_TRY_ALLOC(bundle->patches_file, td_format("%s/code.patches", job->snapshot->folder));
	return td_snapshot_write(bundle->patches_file, out.data, out.size);
}

struct td_error *td_space_log_describe(struct td_space_log *log, const struct td_snapshot *snapshot,
				       const struct td_map *pids)
{
	TD_CLEANUP(job_deinit) struct job job = { log, snapshot, pids, .vdso = TD_NONE };
	td_vec_sort(&log->events, compare_events);
	td_vec_each (stay, &log->stays)
		TD_TRY(td_vec_push(&job.stays, *stay));
	TD_TRY(replay_all(&job));
	TD_TRY(add_stays(&job));
	return job.patches.count ? save_patches(&job) : NULL;
}
