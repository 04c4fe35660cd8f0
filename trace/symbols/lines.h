// Source positions from DWARF, or without that, from Go's own table. Addresses are the file's own.
#pragma once

#include "trace/symbols/elf.h"

struct td_address_range {
	uint64_t start, end;
};

// One level of inlining.
struct td_inline_frame {
	const char *function;  // the inlined one, named as td_functions_name() would; may be NULL
	const char *call_file; // where it was inlined; may be NULL
	uint32_t call_line;
};

// Code with one source position.
struct td_line_range {
	uint64_t start, end;
	const char *file; // with the compilation folder in front, and without "." or ".."
	uint32_t line;	  // the innermost inlined position; never 0
	const struct td_inline_frame *inlines; // innermost first
	size_t inline_count;
};

// A place in the source, and an address of its code.
struct td_source_point {
	uint64_t address;
	const char *file;
	uint32_t line;
};

typedef struct td_error *td_point_visitor(void *context, const struct td_source_point *point);

// The arguments last only for the call.
struct td_line_visitor {
	struct td_error *(*range)(void *context, const struct td_line_range *range);
	void *context;
	// The rest may be NULL. These two see the whole of each unit that is read, wanted or not,
	// before its ranges: first its functions, whose file may be NULL, then its lines. Either
	// may repeat.
	td_point_visitor *function, *line;
	// Ends a unit of DWARF. It was read for the sake of `spans`: the wanted code in it that no
	// unit before had described.
	struct td_error *(*unit)(void *context, const struct td_address_range *spans, size_t count);
	struct td_supplements *supplements;
};

// Visits the source position of the code in `wanted`, which is sorted and disjoint. The ranges
// visited lie within those, do not overlap, and come in no fixed order. Only the compilation units
// that hold wanted code are read. Damaged or unreadable DWARF is TD_INVALID.
TD_MUST_USE struct td_error *td_lines_visit(struct td_elf *elf,
					    const struct td_address_range *wanted, size_t count,
					    const struct td_line_visitor *visitor);
