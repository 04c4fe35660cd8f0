// Names for code: its module, function and source position. Strings live as long as the trace.
#pragma once

#include "trace/replay/trace.h"

struct td_place {
	const char *module;   // a base name
	const char *function; // the one that the code was compiled into; NULL without a symbol
	uint64_t entry;	      // of that function, as the file's own address
	const char *file;     // of the innermost inlined position; NULL if unknown
	uint32_t line;
	uint32_t inlining; // the innermost level in the index's `inlinings`, or 0
};

// `address` is the file's own. The module must be present.
TD_MUST_USE struct td_error *td_place_find(struct td_trace *trace, uint32_t module,
					   uint64_t address, struct td_place *ret);

// One level of inlining.
struct td_inlining {
	const char *function;  // the one that was inlined; may be NULL
	const char *call_file; // where; may be NULL
	uint32_t call_line;
	uint32_t parent; // the level that holds that place, or 0 for the function itself
};

// `id` is not 0.
TD_MUST_USE struct td_error *td_place_inlining(struct td_trace *trace, uint32_t id,
					       struct td_inlining *ret);

// The path with an id in the index's `files`; NULL for 0.
TD_MUST_USE struct td_error *td_place_file(struct td_trace *trace, uint32_t id, const char **ret);

static inline const struct td_region *td_trace_region(const struct td_trace *trace,
						      const struct td_block *block)
{
	return &trace->source.code.regions.items[block->region];
}
