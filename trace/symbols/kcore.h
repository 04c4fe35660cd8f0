// A kernel's code as it ran, from /proc/kcore and /proc/kallsyms or perf's copies of them.
#pragma once

#include <stdio.h>

#include "base/names.h"
#include "trace/symbols/elf_writer.h"

TD_DEFINE_CLEANUP(FILE, fclose)

struct td_kernel_function {
	uint64_t address;
	uint32_t name; // in `names`
};

// Set `fd` to -1, and leave the rest zero.
struct td_kcore {
	int fd;
	TD_VEC(Elf64_Phdr) segments;
	uint64_t text, stext, etext; // the symbols of these names; 0 if absent or hidden
	TD_VEC(struct td_kernel_function) functions; // by address
	struct td_names names;
};

TD_MUST_USE struct td_error *td_kcore_read_symbols(struct td_kcore *kcore, FILE *kallsyms);

// Takes the descriptor over. Fails with TD_INVALID for what is no 64-bit core file.
TD_MUST_USE struct td_error *td_kcore_open(struct td_kcore *kcore, int fd);

// Adds to the image what the core file has of a range, with its functions. Of several pieces, that
// is the first. Fails with TD_INVALID if the file is cut short.
TD_MUST_USE struct td_error *td_kcore_copy(const struct td_kcore *kcore, uint64_t address,
					   uint64_t size, struct td_elf_writer *image);

void td_kcore_deinit(struct td_kcore *kcore);
