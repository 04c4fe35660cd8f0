// Everything in a module's files that suggests the start of a function.
#pragma once

#include "trace/symbols/elf.h"
#include "trace/symbols/intervals.h"

// Of the hints at one address, an earlier kind gives the better name.
enum td_hint_kind {
	TD_HINT_STUB,
	TD_HINT_FUNCTION,
	TD_HINT_IFUNC, // at the resolver, though named for what that chooses
	TD_HINT_LABEL, // a symbol without a type
	TD_HINT_FDE,
	TD_HINT_BOUNDARY, // the entry point, or the start of a section
};

struct td_hint {
	uint64_t start, size; // a size of 0 is unknown
	const char *symbol;   // or NULL; lives as long as the files
	uint32_t source_file; // a number that the local symbols of one object file share, or 0
	uint8_t kind;
	uint8_t obscurity; // of two aliases, programmers know the lower
};

// A TD_VEC.
struct td_hints {
	struct td_hint *items;
	size_t count, capacity;
};

// Fills `hints` with those that lie in `code`, sorted by address and then the best name first.
// `debug` may be NULL.
TD_MUST_USE struct td_error *td_hints_collect(const struct td_elf *elf, const struct td_elf *debug,
					      const struct td_intervals *code,
					      struct td_hints *hints);
