// A crash dump of an x86-64 Linux kernel: its memory, symbols and types. Not thread-safe.
//
// Memory that the dump lacks, and a symbol or a type that the kernel lacks, fail with TD_NOT_FOUND.
// To follow structures, see reader.h.
#pragma once

#include <stdbool.h>

#include "base/file.h"

#define TD_DUMP_PAGE_SIZE 4096
#define TD_DUMP_MAX_CPUS 8192

struct td_dump;

// Whether a file that begins so is a dump. Give it the first 4 KiB, if there are as many. A
// process's core file looks the same, and is refused when it is opened.
bool td_dump_recognise(struct td_bytes start);

// The descriptor may be closed afterwards. A flattened dump is rearranged in a nameless file in
// $TMPDIR.
TD_MUST_USE struct td_error *td_dump_open(int fd, struct td_dump **ret);
void td_dump_close(struct td_dump *dump);
TD_DEFINE_CLEANUP(struct td_dump, td_dump_close)

// A value from VMCOREINFO, such as that of "OSRELEASE", or of "BUILD-ID" since Linux 5.9; or NULL.
// It lasts as long as the dump.
const char *td_dump_info(const struct td_dump *dump, const char *key);

// Loads symbols and types, in place of any earlier ones: from `vmlinux_fd`, or from the dump itself
// if that is -1. TD_NOT_FOUND means that a vmlinux, or another one, is needed.
TD_MUST_USE struct td_error *td_dump_load(struct td_dump *dump, int vmlinux_fd);

// Takes `err`, if any, and keeps "WHAT: MESSAGE" as a warning.
TD_PRINTF(3) void td_dump_warn(struct td_dump *dump, struct td_error *err, const char *what, ...);
// The warnings so far, by number; NULL after the last.
const char *td_dump_warning(const struct td_dump *dump, size_t number);

// Memory.

TD_MUST_USE struct td_error *td_dump_read(struct td_dump *dump, uint64_t address, void *data,
					  size_t size);
TD_MUST_USE struct td_error *td_dump_read_physical(struct td_dump *dump, uint64_t address,
						   void *data, size_t size);
// `pgd` is the kernel's address of a process's top page table: mm_struct.pgd.
TD_MUST_USE struct td_error *td_dump_read_user(struct td_dump *dump, uint64_t pgd, uint64_t address,
					       void *data, size_t size);
// The physical address behind a process's. Fails if none is mapped, but not if the dump omits it.
TD_MUST_USE struct td_error *td_dump_translate(struct td_dump *dump, uint64_t pgd, uint64_t address,
					       uint64_t *ret);

// A saved register, such as "rip", "rsp", "rbp", "cs" or "rflags". The dump has a note for each CPU
// that was online, in order.
bool td_dump_register(struct td_dump *dump, uint32_t note, const char *name, uint64_t *ret);

// Symbols, of the kernel and its modules. They last as long as the dump.

struct td_dump_symbol {
	uint64_t address; // for a per-CPU variable, less the CPU's offset
	const char *name;
	const char *module; // or NULL
	char type;	    // as nm prints it
	uint32_t order;	    // among those at one address
};

// NULL if there is none. Of several, the kernel's own comes first.
const struct td_dump_symbol *td_dump_symbol(const struct td_dump *dump, const char *name);
// The nearest at or below `address`, or NULL if there is none within 1 MiB.
const struct td_dump_symbol *td_dump_symbol_at(const struct td_dump *dump, uint64_t address);

// Types.

struct td_dump_member {
	uint64_t offset, size;
	uint64_t count;		      // of an array's elements, else 0
	uint8_t bit_offset, bit_size; // of a bit-field, from `offset`; else 0
	bool is_signed;
};

// `path` is a structure and its members, such as "task_struct.se.on_rq"; anonymous ones are looked
// into. A structure alone gives its size. Answers are cached.
TD_MUST_USE struct td_error *td_dump_member(struct td_dump *dump, const char *path,
					    struct td_dump_member *ret);
bool td_dump_has(struct td_dump *dump, const char *path);
// The value of an enumerator. Not cached.
TD_MUST_USE struct td_error *td_dump_enum(struct td_dump *dump, const char *name, int64_t *ret);
