// Counts how often each source line ran, one module at a time. Files go by their ids in the index,
// and addresses are the module's own.
//
// A line counts as often as its busiest instruction. Each copy of it, in another function or
// inlined at another place, adds its own count.
#pragma once

#include "trace/index/block_counts.h"
#include "trace/symbols/lines.h"

// From this address up to the next step's, each instruction ran so often.
struct td_hit_step {
	uint64_t address, hits;
};

// All zeroes is an empty one.
struct td_coverage {
	TD_VEC(struct td_covered_line) lines;
	TD_VEC(struct td_covered_function) functions;

	// Of the current module:
	uint32_t module;
	const struct td_functions *symbols;
	TD_VEC(struct td_hit_step) steps;
	TD_VEC(uint64_t) peaks; // of each line in each copy
	struct td_map line_by_key, function_by_entry, copy_by_key, peak_by_key;
};

void td_coverage_deinit(struct td_coverage *coverage);

// Begins a module in which something ran. Its blocks follow, then td_coverage_sum_blocks(), and
// then the rest.
void td_coverage_begin(struct td_coverage *coverage, uint32_t module,
		       const struct td_functions *symbols);
TD_MUST_USE struct td_error *td_coverage_add_block(struct td_coverage *coverage,
						   struct td_address_range range, uint64_t hits);
void td_coverage_sum_blocks(struct td_coverage *coverage);

// Notes the function at `address`. If `file` or `line` is 0, the code at its entry gives both.
TD_MUST_USE struct td_error *td_coverage_add_function(struct td_coverage *coverage,
						      uint64_t address, uint32_t file,
						      uint32_t line);
// Notes that a line has code at `address`.
TD_MUST_USE struct td_error *td_coverage_add_line(struct td_coverage *coverage, uint64_t address,
						  uint32_t file, uint32_t line);
// Counts what ran in the range.
TD_MUST_USE struct td_error *td_coverage_count(struct td_coverage *coverage,
					       const struct td_line_range *range, uint32_t file,
					       uint32_t inlining);

void td_coverage_write(const struct td_coverage *coverage, struct td_index_db *db);
