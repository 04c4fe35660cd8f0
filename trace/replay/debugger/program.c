#include "trace/replay/debugger/program.h"

#include <gelf.h>

#include "base/text.h"
#include "trace/replay/time.h"
#include "trace/symbols/units.h"

struct td_error *td_thread_image(const struct td_replay_thread *thread, uint64_t index,
				 struct td_image *ret)
{
	uint64_t tsc = 0;
	TD_TRY(td_time_of(thread, index, &tsc));
	*ret = td_codemap_image(&thread->trace->source.code, td_thread_space(thread), tsc);
	return NULL;
}

static bool is_program(const struct td_elf *elf)
{
	GElf_Ehdr header;
	if (gelf_getehdr(elf->handle, &header) && header.e_type == ET_EXEC)
		return true;
	struct td_bytes dynamic = td_elf_find_section(elf, ".dynamic").bytes;
	for (size_t at = 0; at + sizeof(Elf64_Dyn) <= dynamic.size; at += sizeof(Elf64_Dyn)) {
		Elf64_Dyn entry;
		memcpy(&entry, dynamic.data + at, sizeof(entry));
		// Linkers leave this entry for debuggers in programs alone.
		if (entry.d_tag == DT_DEBUG)
			return true;
	}
	return false;
}

static enum td_loaded_as use_of(const struct td_trace *trace, uint32_t module)
{
	const char *path = trace->bundle.modules.items[module].system_path;
	if (td_starts_with(td_base_name(path), "ld-"))
		return TD_USED_AS_LOADER;
	return !td_text_equal(path, TD_GENERATED_MODULE) &&
			       is_program(trace->source.code.modules.items[module].elf) ?
		       TD_USED_AS_PROGRAM :
		       TD_USED_AS_LIBRARY;
}

static struct td_error *add_region(const struct td_trace *trace, const struct td_region *region,
				   struct td_loaded_modules *modules)
{
	td_vec_each (known, modules) {
		if (known->module == region->module && known->bias == region->bias) {
			known->start = TD_MIN(known->start, region->start);
			known->end = TD_MAX(known->end, region->end);
			return NULL;
		}
	}
	// Generated code may lie on both sides of a library.
	td_vec_each (known, modules)
		if (region->start < known->end && known->start < region->end &&
		    !td_text_equal(trace->bundle.modules.items[known->module].system_path,
				   TD_GENERATED_MODULE))
			return NULL;
	return td_vec_push(modules,
			   (struct td_loaded_module){ region->module, use_of(trace, region->module),
						      region->bias, region->start, region->end });
}

static void put_program_first(struct td_loaded_modules *modules)
{
	size_t place = 0;
	for (size_t i = modules->count; i--;) {
		if (modules->items[i].use == TD_USED_AS_PROGRAM) {
			modules->items[i].use = TD_USED_AS_LIBRARY;
			place = i;
		}
	}
	struct td_loaded_module program = modules->items[place];
	program.use = TD_USED_AS_PROGRAM;
	memmove(modules->items + 1, modules->items, place * sizeof(program));
	modules->items[0] = program;
}

struct td_error *td_program_list(const struct td_debuggee *debuggee,
				 struct td_loaded_modules *modules)
{
	const struct td_codemap *code = &debuggee->trace->source.code;
	struct td_image now;
	TD_TRY(td_thread_image(&debuggee->leader->thread, debuggee->moment->items->index, &now));
	now.patches = (struct td_patch_history){ 0 };
	// First those of the moment, then those of other times, then the kernel's.
	for (int round = 0; round < 3; round++) {
		size_t space = round < 2 ? debuggee->space : code->spaces.count - 1;
		td_vec_each (placed, &code->spaces.items[space].placements) {
			const struct td_region *region = &code->regions.items[placed->region];
			const struct td_mapping *mapping = placed->mapping;
			if (mapping->from_tsc < debuggee->until_tsc &&
			    (mapping->until_tsc ?: UINT64_MAX) > debuggee->from_tsc &&
			    (round || td_codemap_find(code, &now, region->start) == placed->region))
				TD_TRY(add_region(debuggee->trace, region, modules));
		}
	}
	if (!modules->count)
		return td_error_new(TD_NOT_FOUND, "the trace has none of this program's code");
	put_program_first(modules);
	if (code->modules.items[modules->items->module].elf->is_32_bit)
		return td_error_new(
			TD_BAD_ARGUMENT,
			"this is a 32-bit program, and only 64-bit ones can be debugged");
	return NULL;
}

uint64_t td_program_local_bytes(const struct td_trace *trace, uint32_t module)
{
	GElf_Phdr segment;
	for (int i = 0;
	     gelf_getphdr(trace->source.code.modules.items[module].elf->handle, i, &segment); i++)
		if (segment.p_type == PT_TLS)
			return segment.p_memsz +
			       (-segment.p_memsz - segment.p_vaddr) % (segment.p_align ?: 1);
	return 0;
}

struct build {
	struct td_supplements *supplements;
	const struct td_build_visitor *visitor;
	struct td_map unmatched; // the ids of split units without a file of their own
};

static struct td_error *visit_supplement(const struct build *build, const char *name,
					 struct td_supplement_id id, bool *ret_is_found)
{
	struct td_elf *file = NULL;
	TD_TRY(td_supplements_find(build->supplements, id.hex, &file));
	*ret_is_found = file;
	td_vec_each (supplement, &build->supplements->all)
		if (file && supplement->elf == file)
			return build->visitor->split(
				build->visitor->context,
				td_elf_find_section(file, ".debug_cu_index").bytes.size ? NULL :
											  name,
				supplement->key);
	return NULL;
}

static struct td_error *visit_unit(void *context, Dwarf_Die *unit)
{
	struct build *build = context;
	const char *folder = td_die_string(unit, DW_AT_comp_dir), *name = td_skeleton_file(unit);
	if (folder)
		TD_TRY(build->visitor->folder(build->visitor->context, folder));
	if (!name || !td_split_id(unit) || !build->supplements)
		return NULL;
	bool is_found = false;
	TD_TRY(visit_supplement(build, name, td_supplement_of_unit(td_split_id(unit)), &is_found));
	return is_found ? NULL : td_map_put(&build->unmatched, td_split_id(unit), 0);
}

static struct td_error *visit_units(struct td_elf *elf, struct build *build)
{
	TD_CLEANUP(td_units_close) struct td_units units = { 0 };
	TD_TRY(td_units_open(&units, elf, build->supplements));
	TD_TRY(td_units_visit(&units, &(struct td_unit_visitor){ visit_unit, build }));
	if (!build->unmatched.count)
		return NULL;
	return visit_supplement(build, NULL, td_supplement_of_units(&build->unmatched),
				&(bool){ false });
}

struct td_error *td_program_visit_build(struct td_trace *trace, uint32_t module,
					const struct td_build_visitor *visitor)
{
	const struct td_codemap_module *files = &trace->source.code.modules.items[module];
	struct td_elf *elf = files->debug ?: files->elf;
	struct build build = { trace->source.code.supplements, visitor };
	TD_CLEANUP(td_error_freep)
	struct td_error *err = elf->has_debug_info ? visit_units(elf, &build) : NULL;
	td_map_free(&build.unmatched);
	// The debugger will say what it makes of damaged DWARF.
	return err && err->code != TD_INVALID ? TD_TAKE(err) : NULL;
}

// Reads from a segment that the program could not write. `address` is the file's own.
static size_t read_constants(const struct td_elf *elf, uint64_t address, uint8_t *buffer,
			     size_t size)
{
	GElf_Phdr segment;
	for (int i = 0; gelf_getphdr(elf->handle, i, &segment); i++) {
		uint64_t within = address - segment.p_vaddr, offset = segment.p_offset + within;
		if (segment.p_type != PT_LOAD || segment.p_flags & PF_W ||
		    within >= segment.p_filesz || offset >= elf->bytes.size)
			continue;
		size = TD_MIN(size, TD_MIN(segment.p_filesz - within, elf->bytes.size - offset));
		memcpy(buffer, elf->bytes.data + offset, size);
		return size;
	}
	return 0;
}

static size_t read_some(const struct td_codemap *code, const struct td_image *image,
			uint64_t address, uint8_t *buffer, size_t size)
{
	uint32_t number = td_codemap_find(code, image, address);
	// A patch may begin at any byte.
	if (number != TD_NONE)
		return td_region_read(&code->regions.items[number], address, buffer,
				      code->patches.list.count ? 1 : size);
	td_vec_each (placed, &code->spaces.items[image->process].placements) {
		const struct td_region *region = &code->regions.items[placed->region];
		size_t count = read_constants(code->modules.items[region->module].elf,
					      address - region->bias, buffer, size);
		number = count ? td_codemap_find(code, image, region->start) : TD_NONE;
		if (number != TD_NONE && code->regions.items[number].module == region->module &&
		    code->regions.items[number].bias == region->bias)
			return count;
	}
	return 0;
}

struct td_error *td_program_read(const struct td_replay_thread *thread, uint64_t index,
				 uint64_t address, uint8_t *buffer, size_t size, size_t *ret_size)
{
	struct td_image image;
	TD_TRY(td_thread_image(thread, index, &image));
	*ret_size = 0;
	for (size_t count = 1; count && *ret_size < size; *ret_size += count)
		count = read_some(&thread->trace->source.code, &image, address + *ret_size,
				  buffer + *ret_size, size - *ret_size);
	return NULL;
}
