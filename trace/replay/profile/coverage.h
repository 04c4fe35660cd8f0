// How often each source line and function ran.
#pragma once

#include "trace/replay/profile/totals.h"

// A line, or a function and the line that declares it.
struct td_coverage_item {
	const char *file;     // interned, so equal paths are equal pointers
	const char *function; // NULL for a line
	uint32_t line;
	uint64_t count;
};

// A TD_VEC.
struct td_covered_code {
	struct td_coverage_item *items;
	size_t count, capacity;
};

// Fills an empty `coverage`, by file: first its functions by name, then its lines. Those that never
// ran have a count of 0. Lines are counted over all threads, so the filter should name none.
TD_MUST_USE struct td_error *td_coverage_read(const struct td_profile_filter *filter,
					      struct td_covered_code *coverage);
// The same for the lines of one file, in all modules.
TD_MUST_USE struct td_error *td_coverage_read_file(struct td_trace *trace, const char *file,
						   struct td_covered_code *coverage);
