// An atlas: all of a module's functions and source positions, read once from its files and laid out
// to be mapped. It gives exactly what td_functions_load() and td_lines_visit() would.
//
// Only the build that made an atlas reads it, so its format has no versions.
#pragma once

#include "base/writer.h"
#include "trace/symbols/functions.h"
#include "trace/symbols/lines.h"

#define TD_MAX_ATLAS_BYTES ((size_t)128 << 20)

// `debug` is as for td_functions_load(), and `dwarf` is the one of the two with the source lines,
// or NULL. Those are left out if they are damaged, too many, or partly in other files.
TD_MUST_USE struct td_error *td_atlas_make(struct td_elf *elf, struct td_elf *debug,
					   struct td_elf *dwarf, struct td_writer *out);

enum td_atlas_part {
	TD_ATLAS_STRINGS,
	TD_ATLAS_FUNCTIONS,
	TD_ATLAS_FUNCTION_RANGES,
	TD_ATLAS_UNITS, // this and those below are the source positions
	TD_ATLAS_SPANS,
	TD_ATLAS_DECLARATIONS,
	TD_ATLAS_LINES,
	TD_ATLAS_RANGES,
	TD_ATLAS_CALLS,
	TD_ATLAS_PARTS,
};

// It never changes, so threads may share it.
struct td_atlas {
	struct td_bytes parts[TD_ATLAS_PARTS];
};

// Borrows `bytes`, which are aligned to 8. Here and below, a damaged atlas is TD_INTERNAL.
TD_MUST_USE struct td_error *td_atlas_init(struct td_atlas *atlas, struct td_bytes bytes);

// The result borrows those bytes too.
TD_MUST_USE struct td_error *td_atlas_functions(const struct td_atlas *atlas,
						struct td_functions **ret);

static inline bool td_atlas_has_lines(const struct td_atlas *atlas)
{
	return atlas->parts[TD_ATLAS_UNITS].size;
}

TD_MUST_USE struct td_error *td_atlas_visit_lines(const struct td_atlas *atlas,
						  const struct td_address_range *wanted,
						  size_t count,
						  const struct td_line_visitor *visitor);
