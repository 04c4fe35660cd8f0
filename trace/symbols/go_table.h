// The table by which Go's runtime prints tracebacks, as Go 1.18 and later lay it out. It names
// functions and lines where there are no symbols or DWARF, as in what `go test` runs.
#pragma once

#include "trace/symbols/elf.h"
#include "trace/symbols/scan.h"

// It borrows the file's bytes. Each part reaches to the end of its section.
struct td_go_table {
	uint64_t function_count;
	uint64_t text; // the address from which entries count
	struct td_bytes names, units, files, programs, functions, data;
	bool has_start_lines; // as from Go 1.20 on
};

// False if the file has none that can be read.
bool td_go_table_find(const struct td_elf *elf, struct td_go_table *ret);

struct td_go_function {
	uint64_t start, end;
	const char *name;
	uint32_t unit; // the place in `units` of its package's first file
	uint32_t line; // of its declaration, or 0
	// Places in `programs`, or 0. Each gives a value for every address.
	uint32_t file_program, line_program, call_program;
	uint32_t calls; // the place in `data` of those that were inlined
};

// False if it is damaged.
bool td_go_table_function(const struct td_go_table *table, uint64_t number,
			  struct td_go_function *ret);

// These two give NULL for what the table does not have.
const char *td_go_table_name(const struct td_go_table *table, uint64_t offset);
const char *td_go_table_file(const struct td_go_table *table, uint32_t unit, int32_t file);
