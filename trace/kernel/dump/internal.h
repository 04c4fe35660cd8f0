// What the files of this folder share.
#pragma once

#include <libkdumpfile/kdumpfile.h>

#include "base/names.h"
#include "base/writer.h"
#include "trace/kernel/dump/reader.h"
#include "trace/kernel/flight/flight.h"
#include "trace/symbols/elf.h"

struct td_dump_type {
	uint64_t id; // the source's own
	struct td_dump_member layout;
};

// BTF or DWARF.
struct td_type_source {
	// Several may share a name. `cursor` is 0 for the first.
	bool (*next_struct)(void *types, const char *name, uint32_t *cursor,
			    struct td_dump_type *ret);
	// The offset is from the start of `parent`.
	bool (*find_member)(void *types, uint64_t parent, const char *name,
			    struct td_dump_type *ret);
	bool (*find_enum)(void *types, const char *name, int64_t *ret);
	void (*release)(void *types);
};

// How many are looked into for one name.
#define TD_MAX_ANONYMOUS_MEMBERS 256
#define TD_SYMBOL_NAME_BYTES 512

struct td_dump {
	int fd;
	kdump_ctx_t *file;
	kdump_bmp_t *pages; // those in the file
	addrxlat_ctx_t *translator;
	addrxlat_sys_t *address_map;
	struct td_bytes vmcoreinfo; // lines, each ended by a NUL
	uint64_t kaslr_offset, phys_base, image_bytes, encryption_mask;
	uint64_t cut_start, cut_end; // the physical memory that the file's end has lost
	unsigned page_table_levels;
	struct td_names warnings;

	TD_VEC(struct td_dump_symbol) symbols; // by address
	struct td_names symbol_names;
	TD_VEC(const struct td_dump_symbol *) symbol_by_name;

	const struct td_type_source *type_source;
	void *types;
	struct td_names member_paths;
	TD_VEC(struct td_dump_member) members; // by path; the offset of an absent one is UINT64_MAX
};

// From VMCOREINFO.
bool td_dump_info_symbol(const struct td_dump *dump, const char *name, uint64_t *ret);

// Takes the writer's text, which is never NULL.
TD_MUST_USE struct td_error *td_dump_take_text(struct td_writer *out, char **ret);

TD_MUST_USE struct td_error *td_dump_find_cut(struct td_dump *dump);

bool td_dump_is_flattened(struct td_bytes start);
// Gives the file that `makedumpfile -R` would write. Of a cut stream, what there is.
TD_MUST_USE struct td_error *td_dump_rearrange(int fd, int *ret_fd);

// Copies the strings. Look-ups need td_dump_sort_symbols() afterwards.
TD_MUST_USE struct td_error *td_dump_add_symbol(struct td_dump *dump, struct td_dump_symbol symbol);
TD_MUST_USE struct td_error *td_dump_sort_symbols(struct td_dump *dump);
TD_MUST_USE struct td_error *td_dump_load_kallsyms(struct td_dump *dump);
TD_MUST_USE struct td_error *td_dump_load_module_symbols(struct td_dump *dump);
TD_MUST_USE struct td_error *td_dump_load_btf(struct td_dump *dump);
TD_MUST_USE struct td_error *td_dump_load_vmlinux(struct td_dump *dump, int fd);
// Takes `elf`.
TD_MUST_USE struct td_error *td_dump_load_dwarf(struct td_dump *dump, struct td_elf *elf);

// What these three cannot read becomes warnings.
TD_MUST_USE struct td_error *td_dump_read_instances(struct td_dump *dump, struct td_flight *flight);
TD_MUST_USE struct td_error *td_dump_read_last_boot(struct td_dump *dump, uint64_t array,
						    struct td_flight_instance *instance);
void td_dump_read_formats(struct td_dump *dump, struct td_flight *flight);

// Sets the member's place from its offset and width in bits. The width is 0 but for a bit-field.
void td_dump_place_member(struct td_dump_member *member, uint64_t bit_offset, uint64_t bit_size);
