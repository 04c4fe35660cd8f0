// All the compared lines that have code in the functions that ran, whether the lines ran or not.
// It is read from DWARF, and only for modules whose builds differ.
#pragma once

#include "trace/compare/code.h"

struct td_outline_row {
	uint64_t file;		  // a key for its path
	uint64_t function;	  // a key for the one that it was compiled into
	uint64_t source_function; // and for the one that it was written in
	uint32_t line;
	uint32_t size; // of its code, but 0 for inlined code, of which the copies vary
};

// A TD_VEC, by file and line. A line may have several rows.
struct td_outline {
	struct td_outline_row *items;
	size_t count, capacity;
};

TD_MUST_USE struct td_error *td_outline_read(const struct td_diff_code *code,
					     struct td_outline *outline);
