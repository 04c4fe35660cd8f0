// An ELF file: what identifies it, and where its code lies. Addresses are the file's own.
#pragma once

#include <stdbool.h>

#include "base/file.h"
#include "base/vec.h"

#define TD_BUILD_ID_MAX_BYTES 64

struct td_code_segment {
	uint64_t address, file_offset, size; // always inside the file
};

struct Elf_Scn;

struct td_unpacked_section {
	struct Elf_Scn *section;
	struct td_bytes bytes;
};

// Not thread-safe, but for the fields below, which never change until `handle`.
struct td_elf {
	struct td_bytes bytes; // the whole file, mapped
	// Lower-case hex: the GNU build id or, without one, the CRC that LLDB uses as its uuid.
	char build_id[2 * TD_BUILD_ID_MAX_BYTES + 1];
	bool has_gnu_build_id;
	bool is_x86, is_32_bit;
	bool has_code;
	bool describes_code;   // it has sections of code, or their headers
	bool is_kernel_module; // a .ko file, which has code but no segments
	bool has_debug_info;
	bool has_go_table;	     // which gives source lines without it; see go_table.h
	uint64_t first_load_address; // what LLDB's `loadAddress` places
	uint64_t entry;
	// The executable segments. A separate debug file has none.
	struct td_code_segment *segments;
	size_t segment_count;
	struct Elf *handle;			     // libelf's
	TD_VEC(struct td_unpacked_section) unpacked; // see dwarf.c
};

// The descriptor may be closed afterwards. Fails with TD_UNRECOGNISED for what is not an ELF
// file, and with TD_INVALID for a damaged or cut one.
TD_MUST_USE struct td_error *td_elf_open(int fd, struct td_elf **ret);
struct td_writer;
// The same for a file that `write` makes. It need not finish `out`.
TD_MUST_USE struct td_error *td_elf_open_made(struct td_error *(*write)(void *context,
									struct td_writer *out),
					      void *context, struct td_elf **ret);
void td_elf_close(struct td_elf *elf);
TD_DEFINE_CLEANUP(struct td_elf, td_elf_close)

struct td_section {
	uint64_t address;
	struct td_bytes bytes; // as stored, so perhaps compressed
};

// All zeroes if the file has no such section, or only its header.
struct td_section td_elf_find_section(const struct td_elf *elf, const char *name);

// The address of a symbol in .symtab, or 0.
uint64_t td_elf_find_symbol(const struct td_elf *elf, const char *name);

// Empty if it has none.
const char *td_elf_section_name(const struct td_elf *elf, struct Elf_Scn *section);

struct td_intervals;
// Fills `code` with the executable sections, flattened. A separate debug file has them too. In a
// file without section headers, the executable segments stand in.
TD_MUST_USE struct td_error *td_elf_list_code(const struct td_elf *elf, struct td_intervals *code);
