#include "trace/pt/codemap.h"

#include <string.h>

#include "base/search.h"
#include "trace/perf/linker.h"
#include "trace/pt/module_files.h"

// How far a missing module of unknown size is taken to reach.
#define MISSING_MODULE_REACH ((uint64_t)1 << 30)

// Returns false if the mapping leaves the segment out.
static bool place(const struct td_elf *elf, const struct td_code_segment *segment,
		  const struct td_mapping *mapping, struct td_region *ret)
{
	uint64_t from = segment->file_offset, to = from + segment->size, start;
	if (mapping->length) {
		from = TD_MAX(from, mapping->file_offset);
		if (from >= to || from - mapping->file_offset >= mapping->length)
			return false;
		to = from + TD_MIN(to - from, mapping->length - (from - mapping->file_offset));
		start = mapping->address + (from - mapping->file_offset);
	} else {
		start = mapping->address + (segment->address - elf->first_load_address);
		if (elf->is_32_bit)
			start &= UINT32_MAX;
	}
	*ret = (struct td_region){
		.start = start,
		.end = start + (to - from),
		.bias = start - (segment->address + (from - segment->file_offset)),
		.bytes = elf->bytes.data + from,
		.module = mapping->module,
	};
	return ret->end > ret->start;
}

// `version` tells patches at one place apart.
static struct td_error *intern_region(struct td_codemap *code, struct td_map *known,
				      const struct td_region *region, uint64_t version,
				      uint32_t *ret)
{
	uint64_t identity[] = { region->start, region->end, region->bias, region->module, version };
	uint64_t key = td_map_hash(identity, sizeof(identity));
	*ret = td_map_get(known, key);
	if (*ret < code->regions.count) {
		const struct td_region *twin = &code->regions.items[*ret];
		if (twin->start == region->start && twin->end == region->end &&
		    twin->bias == region->bias && twin->module == region->module &&
		    (twin->bytes == region->bytes ||
		     (version && !memcmp(twin->bytes, region->bytes, region->end - region->start))))
			return NULL;
	}
	*ret = (uint32_t)code->regions.count;
	TD_TRY(td_map_put(known, key, *ret));
	return td_vec_push(&code->regions, *region);
}

static int compare_u64(const void *a, const void *b)
{
	return TD_COMPARE(*(const uint64_t *)a, *(const uint64_t *)b);
}

static struct td_error *add_changes(struct td_codemap_space *space, const struct td_space *mapped)
{
	td_vec_each (mapping, &mapped->mappings) {
		if (mapping->from_tsc)
			TD_TRY(td_vec_push(&space->changes, mapping->from_tsc));
		if (mapping->until_tsc)
			TD_TRY(td_vec_push(&space->changes, mapping->until_tsc));
	}
	return NULL;
}

static struct td_error *fill_space(struct td_codemap *code, struct td_map *known,
				   struct td_codemap_space *space, const struct td_space *mapped)
{
	td_vec_each (mapping, &mapped->mappings) {
		const struct td_elf *elf = code->modules.items[mapping->module].elf;
		bool is_linked = code->modules.items[mapping->module].is_linked;
		if (is_linked && mapping->address != elf->first_load_address)
			continue;
		const struct td_mapping whole = { mapping->module, mapping->address };
		for (size_t i = 0; elf && i < elf->segment_count; i++) {
			struct td_region region;
			if (!place(elf, &elf->segments[i], is_linked ? &whole : mapping, &region))
				continue;
			struct td_placement placement = { .mapping = mapping };
			TD_TRY(intern_region(code, known, &region, 0, &placement.region));
			TD_TRY(td_vec_push(&space->placements, placement));
		}
	}
	TD_TRY(add_changes(space, mapped));
	if (mapped != &code->bundle->kernel)
		TD_TRY(add_changes(space, &code->bundle->kernel));
	td_vec_sort(&space->changes, compare_u64);
	return NULL;
}

static const struct td_space *mappings_of(const struct td_bundle *bundle, size_t space)
{
	return space < bundle->processes.count ? &bundle->processes.items[space].space :
						 &bundle->kernel;
}

// Code that goes back and forth between two versions needs only two regions.
static struct td_error *place_patch(struct td_codemap *code, struct td_map *known, uint32_t process,
				    const struct td_patch *patch, uint32_t *ret)
{
	*ret = TD_NONE;
	if (!patch->bytes || process == TD_NONE)
		return NULL;
	uint32_t beneath = td_codemap_find(
		code, &(struct td_image){ .process = process, .tsc = patch->tsc }, patch->address);
	if (beneath == TD_NONE)
		return NULL;
	struct td_region region = code->regions.items[beneath];
	region.start = patch->address;
	region.end = patch->address + patch->length;
	region.bytes = patch->bytes;
	return intern_region(code, known, &region, td_map_hash(patch->bytes, patch->length), ret);
}

static struct td_error *load_patches(struct td_codemap *code, struct td_map *known,
				     const struct td_files *files)
{
	const struct td_bundle *bundle = code->bundle;
	TD_TRY(td_files_map(files, bundle->patches_file, &code->patch_file));
	TD_TRY(td_patches_load(&code->patches, code->patch_file));
	TD_CLEANUP(td_map_free) struct td_map by_pid = { 0 };
	for (uint32_t i = 0; i < bundle->processes.count; i++)
		TD_TRY(td_map_put(&by_pid, bundle->processes.items[i].pid, i));
	td_vec_each (patch, &code->patches.list) {
		uint32_t region = TD_NONE;
		TD_TRY(place_patch(code, known, td_map_get(&by_pid, patch->pid), patch, &region));
		TD_TRY(td_vec_push(&code->patch_regions, region));
	}
	return NULL;
}

struct td_error *td_codemap_init(struct td_codemap *code, const struct td_bundle *bundle,
				 const struct td_files *files)
{
	*code = (struct td_codemap){ .bundle = bundle };
	TD_TRY(td_module_files_open(code, files));

	TD_CLEANUP(td_map_free) struct td_map known = { 0 };
	TD_TRY(td_vec_resize(&code->spaces, bundle->processes.count + 1));
	uint32_t images = 0;
	for (size_t i = 0; i < code->spaces.count; i++) {
		struct td_codemap_space *space = &code->spaces.items[i];
		TD_TRY(fill_space(code, &known, space, mappings_of(bundle, i)));
		space->first_image = images;
		images += (uint32_t)space->changes.count + 1;
	}
	return bundle->patches_file ? load_patches(code, &known, files) : NULL;
}

void td_codemap_module_deinit(struct td_codemap_module *module)
{
	td_functions_freep(&module->functions);
	td_elf_closep(&module->elf);
	td_elf_closep(&module->debug);
	td_elf_closep(&module->unlinked);
	td_file_unmap(&module->atlas_file);
	td_vec_free(&module->pads);
	free(module->unreadable);
}

void td_codemap_deinit(struct td_codemap *code)
{
	if (code->supplements)
		td_supplements_deinit(code->supplements);
	free(code->supplements);
	td_vec_each (module, &code->modules)
		td_codemap_module_deinit(module);
	td_vec_each (space, &code->spaces) {
		td_vec_free(&space->placements);
		td_vec_free(&space->changes);
	}
	td_vec_free(&code->modules);
	td_vec_free(&code->regions);
	td_vec_free(&code->spaces);
	td_vec_free(&code->patch_regions);
	td_patches_deinit(&code->patches);
	td_file_unmap(&code->patch_file);
}

struct td_image td_codemap_image(const struct td_codemap *code, uint32_t process, uint64_t tsc)
{
	const struct td_codemap_space *space = &code->spaces.items[process];
	size_t epoch = td_count_leading(i, space->changes.count, space->changes.items[i] <= tsc);
	struct td_image image = { space->first_image + (uint32_t)epoch, process, tsc };
	if (code->patches.list.count && process < code->bundle->processes.count)
		image.patches = td_patches_history(&code->patches,
						   code->bundle->processes.items[process].pid, tsc);
	return image;
}

static bool has_ended(const struct td_mapping *mapping, uint64_t tsc)
{
	return mapping->until_tsc && mapping->until_tsc <= tsc;
}

static uint32_t find_in_space(const struct td_codemap *code, const struct td_codemap_space *space,
			      uint64_t tsc, uint64_t address)
{
	// The trace's clock can lag behind the side-band's. So where nothing is mapped yet, take
	// what is mapped next.
	const struct td_placement *upcoming = NULL;
	for (size_t i = space->placements.count; i--;) {
		const struct td_placement *placement = &space->placements.items[i];
		const struct td_region *region = &code->regions.items[placement->region];
		const struct td_mapping *mapping = placement->mapping;
		if (address < region->start || address >= region->end || has_ended(mapping, tsc))
			continue;
		if (mapping->from_tsc <= tsc)
			return placement->region;
		if (!upcoming || mapping->from_tsc < upcoming->mapping->from_tsc)
			upcoming = placement;
	}
	return upcoming ? upcoming->region : TD_NONE;
}

uint32_t td_codemap_find(const struct td_codemap *code, const struct td_image *image,
			 uint64_t address)
{
	uint32_t patch = td_patches_find(&code->patches, image->patches, address);
	if (patch != TD_NONE && code->patch_regions.items[patch] != TD_NONE)
		return code->patch_regions.items[patch];
	uint32_t region =
		find_in_space(code, &code->spaces.items[image->process], image->tsc, address);
	if (region == TD_NONE)
		region = find_in_space(code, td_vec_last(&code->spaces), image->tsc, address);
	return region;
}

uint32_t td_codemap_find_missing(const struct td_codemap *code, const struct td_image *image,
				 uint64_t address)
{
	const struct td_space *spaces[] = { mappings_of(code->bundle, image->process),
					    &code->bundle->kernel };
	const struct td_mapping *nearest = NULL;
	for (size_t i = 0; i < TD_COUNT(spaces); i++) {
		td_vec_each (mapping, &spaces[i]->mappings) {
			uint64_t reach = mapping->length ? mapping->length : MISSING_MODULE_REACH;
			if (address - mapping->address < reach && !has_ended(mapping, image->tsc) &&
			    (!nearest || mapping->address > nearest->address))
				nearest = mapping;
		}
	}
	return nearest && !code->modules.items[nearest->module].elf ? nearest->module : TD_NONE;
}

struct td_error *td_codemap_functions(struct td_codemap *code, uint32_t module,
				      struct td_functions **ret)
{
	struct td_codemap_module *loaded = &code->modules.items[module];
	if (!loaded->functions)
		TD_TRY(loaded->atlas_file.size ?
			       td_atlas_functions(&loaded->atlas, &loaded->functions) :
			       td_functions_load(loaded->elf, loaded->debug, &loaded->functions));
	*ret = loaded->functions;
	return NULL;
}

struct td_elf *td_dwarf_of(const struct td_codemap_module *module)
{
	if (module->unlinked)
		return module->unlinked;
	if (module->debug && module->debug->has_debug_info)
		return module->debug;
	return module->elf && (module->elf->has_debug_info || module->elf->has_go_table) ?
		       module->elf :
		       NULL;
}

struct td_error *td_codemap_visit_lines(const struct td_codemap_module *module,
					const struct td_address_range *wanted, size_t count,
					const struct td_line_visitor *visitor)
{
	if (td_atlas_has_lines(&module->atlas))
		return td_atlas_visit_lines(&module->atlas, wanted, count, visitor);
	// Few of a kernel's modules run, and few questions read DWARF. So it is linked only now.
	TD_CLEANUP(td_elf_closep) struct td_elf *linked = NULL;
	if (module->unlinked)
		TD_TRY(td_linker_link_dwarf(module->unlinked, module->elf->first_load_address,
					    &linked));
	struct td_elf *dwarf = linked ?: td_dwarf_of(module);
	return dwarf ? td_lines_visit(dwarf, wanted, count, visitor) : NULL;
}
