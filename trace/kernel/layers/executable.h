// Finds a process's executable with its DWARF: in the dump's page cache, or else in the store.
#pragma once

#include "trace/kernel/dump/dump.h"
#include "trace/kernel/layers/machine.h"
#include "trace/symbols/elf.h"

// The mapping of the executable's first page, or NULL.
const struct td_machine_mapping *td_executable_mapping(const struct td_machine_process *process);

// The ELF header and the notes. False if the dump lacks them.
bool td_executable_first_page(struct td_dump *dump, const struct td_machine_process *process,
			      uint8_t page[TD_DUMP_PAGE_SIZE]);
// The contents of a note in that page, or none. `owner` is padded with zeroes.
struct td_bytes td_executable_note(const uint8_t page[TD_DUMP_PAGE_SIZE], const char owner[4],
				   uint32_t type);

struct td_executable {
	struct td_elf *code;  // or NULL, if there is only a separate debug file
	struct td_elf *debug; // may be `code`
};

// The process must have a td_executable_mapping(). If the dump cannot give the file, this adds it
// to the trace's modules, so ask once for each, and for TD_MAX_EXECUTABLES at most.
// Release it even after a failure.
TD_MUST_USE struct td_error *td_executable_open(struct td_machine *machine,
						const struct td_machine_process *process,
						struct td_executable *ret);
void td_executable_close(struct td_executable *executable);
