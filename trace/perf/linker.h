// Links a kernel's modules as the kernel does when it loads them, as far as their code and DWARF
// go.
#pragma once

#include "base/names.h"
#include "trace/symbols/elf.h"

// The functions that modules may call. All zeroes is an empty one.
struct td_linker {
	struct td_names names;
	TD_VEC(uint64_t) addresses; // one for each name
};

// Adds the global functions of a vmlinux or a .ko file. `address` is where its first segment or
// its code began. A damaged file is TD_INVALID, here and below.
TD_MUST_USE struct td_error *td_linker_add(struct td_linker *linker, const struct td_elf *elf,
					   uint64_t address);

// Gives a file with the code and the functions of a .ko file, at that address. A reference to data,
// or to a function that was not added, leads to where there is no code.
TD_MUST_USE struct td_error *td_linker_link(const struct td_linker *linker,
					    const struct td_elf *module, uint64_t address,
					    struct td_elf **ret);

// Gives a file with the DWARF of a .ko file or of its debug file, for its code at that address.
TD_MUST_USE struct td_error *td_linker_link_dwarf(struct td_elf *module, uint64_t address,
						  struct td_elf **ret);

void td_linker_deinit(struct td_linker *linker);
