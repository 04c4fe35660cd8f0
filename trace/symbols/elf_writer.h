// Makes an x86-64 ELF file of code that was copied from memory, so that it can be a module.
#pragma once

#include <elf.h>

#include "base/vec.h"
#include "base/writer.h"

struct td_written_code {
	uint64_t address, size;
	uint8_t *bytes;
};

struct td_written_section {
	uint32_t name; // in `names`
	uint64_t size;
	uint8_t *bytes;
};

// All zeroes is an empty one.
struct td_elf_writer {
	TD_VEC(struct td_written_code) code;
	TD_VEC(struct td_written_section) sections;
	TD_VEC(Elf64_Sym) symbols;
	struct td_writer names;
};

// Adds an executable segment, whose zeroed bytes the caller fills in.
TD_MUST_USE struct td_error *td_elf_writer_add_code(struct td_elf_writer *writer, uint64_t address,
						    uint64_t size, uint8_t **ret_bytes);
// Likewise for a section that is not loaded.
TD_MUST_USE struct td_error *td_elf_writer_add_section(struct td_elf_writer *writer,
						       const char *name, uint64_t size,
						       uint8_t **ret_bytes);
// With a `size` of 0 it reaches to the next one. One that lies in no code is left out.
TD_MUST_USE struct td_error *td_elf_writer_add_function(struct td_elf_writer *writer,
							uint64_t address, uint64_t size,
							const char *name);

// Once only; it finishes `out`. The lowest segment comes first; one that reaches into the next is
// cut there.
TD_MUST_USE struct td_error *td_elf_writer_write(struct td_elf_writer *writer,
						 struct td_writer *out);
void td_elf_writer_deinit(struct td_elf_writer *writer);
