// A bundle's code: which bytes lay at an address, in a process, at a time.
#pragma once

#include <string.h>

#include "base/map.h"
#include "trace/bundle/bundle.h"
#include "trace/pt/patches.h"
#include "trace/symbols/atlas/atlas.h"
#include "trace/symbols/intervals.h"
#include "trace/symbols/supplements.h"

#define TD_KERNEL_SPACE ((uint64_t)1 << 63) // its addresses are not below this

// An executable segment at its run-time address. Processes that map it alike share one. A patch is
// a region too, with bytes of its own, and the module and bias of the code beneath it.
struct td_region {
	uint64_t start, end;
	uint64_t bias; // a run-time address, less the file's own
	const uint8_t *bytes;
	uint32_t module;
};

// Copies up to `size` bytes from `address` on, and returns how many. `region` may be NULL.
static inline size_t td_region_read(const struct td_region *region, uint64_t address,
				    uint8_t *buffer, size_t size)
{
	if (!region || address < region->start || address >= region->end)
		return 0;
	size = TD_MIN(size, region->end - address);
	memcpy(buffer, region->bytes + (address - region->start), size);
	return size;
}

struct td_codemap_module {
	struct td_elf *elf;		// NULL if the module is missing or unreadable
	struct td_elf *debug;		// or NULL
	bool is_linked;			// `elf` was made of a .ko file, and fits only one address
	struct td_elf *unlinked;	// then the file with its DWARF, or NULL
	struct td_functions *functions; // see td_codemap_functions()
	char *unreadable;		// why, or NULL
	struct td_intervals pads;	// see td_blocks_catches()
	bool has_pads;
	struct td_bytes atlas_file; // empty unless the repository has one
	struct td_atlas atlas;
};

void td_codemap_module_deinit(struct td_codemap_module *module);

struct td_placement {
	uint32_t region;
	const struct td_mapping *mapping;
};

struct td_codemap_space {
	TD_VEC(struct td_placement) placements;
	TD_VEC(uint64_t) changes; // the TSCs at which a mapping began or ended, sorted
	uint32_t first_image;
};

struct td_codemap {
	const struct td_bundle *bundle;
	TD_VEC(struct td_codemap_module) modules; // as in the bundle
	struct td_supplements *supplements;
	TD_VEC(struct td_region) regions;
	TD_VEC(struct td_codemap_space) spaces; // one for each process, then the kernel's
	struct td_bytes patch_file;
	struct td_patches patches;
	TD_VEC(uint32_t) patch_regions; // for each patch; TD_NONE where the modules' bytes hold
};

// One process's mappings over a time in which they did not change.
struct td_image {
	uint32_t id;			 // unique within the bundle
	uint32_t process;		 // in kernel mode, which has none, 0
	uint64_t tsc;			 // a time within it
	struct td_patch_history patches; // up to that time; `id` does not depend on them
};

// The bundle must outlive `code`. Call td_codemap_deinit() even after a failure.
TD_MUST_USE struct td_error *td_codemap_init(struct td_codemap *code,
					     const struct td_bundle *bundle,
					     const struct td_files *files);
void td_codemap_deinit(struct td_codemap *code);

// These three are thread-safe.
struct td_image td_codemap_image(const struct td_codemap *code, uint32_t process, uint64_t tsc);
// The number of a region, or TD_NONE.
uint32_t td_codemap_find(const struct td_codemap *code, const struct td_image *image,
			 uint64_t address);
// The missing module that an unmapped address probably lies in, or TD_NONE.
uint32_t td_codemap_find_missing(const struct td_codemap *code, const struct td_image *image,
				 uint64_t address);

// Loads them when first asked. The module must have an `elf`. Not thread-safe.
TD_MUST_USE struct td_error *td_codemap_functions(struct td_codemap *code, uint32_t module,
						  struct td_functions **ret);

// The file with the source lines of a module, or NULL.
struct td_elf *td_dwarf_of(const struct td_codemap_module *module);

// As td_lines_visit() on that file, if there is one.
TD_MUST_USE struct td_error *td_codemap_visit_lines(const struct td_codemap_module *module,
						    const struct td_address_range *wanted,
						    size_t count,
						    const struct td_line_visitor *visitor);
