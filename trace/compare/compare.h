// Follows two paths side by side, and finds where they part.
#pragma once

#include "trace/compare/path.h"

struct td_divergence {
	uint64_t index, against_index;
	bool is_certain; // no gap and no unknown start came before it
};

// Set `limit`, and leave the rest zero.
struct td_comparison {
	uint64_t limit;
	TD_VEC(struct td_divergence) divergences;
	uint64_t unpaired_calls; // callbacks and handlers that only one run had
	bool is_certain;
	const char *stop; // why it stopped, as the reply names it
};

// Both paths have started. They are left where the comparison stopped.
TD_MUST_USE struct td_error *td_compare(struct td_comparison *comparison, struct td_path *here,
					struct td_path *there);
void td_comparison_deinit(struct td_comparison *comparison);
