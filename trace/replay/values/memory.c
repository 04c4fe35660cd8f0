#include "trace/replay/values/memory.h"

#include <inttypes.h>

#include "base/search.h"
#include "base/text.h"

static const char *find_key(const struct td_trace *trace, uint64_t pid)
{
	td_vec_each (core, &trace->bundle.attachments.cores)
		if (core->pid == pid)
			return core->file;
	return NULL;
}

bool td_memory_is_kept(const struct td_trace *trace, uint64_t pid)
{
	return find_key(trace, pid) && td_bundle_process(&trace->bundle, pid);
}

struct td_error *td_kept_memory_open(struct td_kept_memory *memory, struct td_trace *trace,
				     uint64_t pid)
{
	if (!td_memory_is_kept(trace, pid))
		return td_error_new(TD_NOT_FOUND, "the trace has no memory of process %" PRIu64,
				    pid);
	memory->trace = trace;
	memory->process = td_bundle_process(&trace->bundle, pid);
	TD_TRY(td_files_map(&trace->source.files, find_key(trace, pid), &memory->file));
	return td_core_read(memory->file, &memory->core);
}

void td_kept_memory_close(struct td_kept_memory *memory)
{
	td_core_deinit(&memory->core);
	td_file_unmap(&memory->file);
	*memory = (struct td_kept_memory){ 0 };
}

const struct td_core_thread *td_kept_thread(const struct td_kept_memory *memory, uint64_t tid)
{
	td_vec_each (thread, &memory->core.threads)
		if (thread->tid == tid)
			return thread;
	return NULL;
}

// Of the modules that the process had at its end. NULL for any other file, and for a missing one.
static const struct td_elf *find_file(const struct td_kept_memory *memory, const char *path)
{
	const struct td_trace *trace = memory->trace;
	const struct td_space *space = &memory->process->space;
	for (size_t i = space->mappings.count; i--;) {
		const struct td_mapping *mapping = &space->mappings.items[i];
		const char *name = trace->bundle.modules.items[mapping->module].system_path;
		if (!mapping->until_tsc && td_starts_with(path, name) &&
		    (!path[strlen(name)] || td_text_equal(path + strlen(name), " (deleted)")))
			return trace->source.code.modules.items[mapping->module].elf;
	}
	return NULL;
}

static struct td_memory_span untouched_span(const struct td_kept_memory *memory, uint64_t address,
					    uint64_t size)
{
	static const uint8_t zeroes[PAGE_SIZE];
	const struct td_mapped_file *files = memory->core.files.items;
	size_t count = memory->core.files.count;
	size_t next = td_count_leading(i, count, files[i].end <= address);
	if (next == count || files[next].start > address) {
		size = next == count ? size : TD_MIN(size, files[next].start - address);
		return (struct td_memory_span){ TD_MIN(size, sizeof(zeroes)), zeroes };
	}
	const struct td_elf *elf = find_file(memory, files[next].path);
	uint64_t offset = files[next].offset + (address - files[next].start);
	size = TD_MIN(size, files[next].end - address);
	if (!elf || offset >= elf->bytes.size)
		return (struct td_memory_span){ size };
	return (struct td_memory_span){ TD_MIN(size, elf->bytes.size - offset),
					elf->bytes.data + offset };
}

struct td_memory_span td_kept_span(const struct td_kept_memory *memory, uint64_t address,
				   uint64_t size)
{
	const struct td_core_segment *all = memory->core.segments.items;
	size_t count = memory->core.segments.count;
	size_t next = td_count_leading(i, count, all[i].address + all[i].size <= address);
	if (next == count)
		return (struct td_memory_span){ size };
	const struct td_core_segment *segment = &all[next];
	if (segment->address > address)
		return (struct td_memory_span){ TD_MIN(size, segment->address - address) };
	uint64_t skipped = address - segment->address;
	if (skipped >= segment->kept)
		return untouched_span(memory, address, TD_MIN(size, segment->size - skipped));
	return (struct td_memory_span){ TD_MIN(size, segment->kept - skipped),
					memory->file.data + segment->offset + skipped };
}

bool td_kept_read(const struct td_kept_memory *memory, uint64_t address, void *to, size_t size)
{
	if (address + size < address)
		return false;
	for (size_t done = 0; done < size;) {
		struct td_memory_span span = td_kept_span(memory, address + done, size - done);
		if (!span.bytes)
			return false;
		memcpy((uint8_t *)to + done, span.bytes, span.size);
		done += span.size;
	}
	return true;
}

const struct td_region *td_kept_region(const struct td_kept_memory *memory, uint64_t address)
{
	const struct td_trace *trace = memory->trace;
	const struct td_codemap *code = &trace->source.code;
	uint32_t process = (uint32_t)(memory->process - trace->bundle.processes.items);
	struct td_image image = td_codemap_image(code, process, UINT64_MAX - 1);
	uint32_t region = td_codemap_find(code, &image, address);
	return region == TD_NONE ? NULL : &code->regions.items[region];
}
