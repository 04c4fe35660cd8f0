// Follows two paths side by side, and finds where they part.
#pragma once

#include "trace/compare/diff.h"
#include "trace/compare/path.h"

// Both paths have started, and each has one of the `spans`. They are left where the comparison
// stopped.
TD_MUST_USE struct td_error *td_paths_follow(struct td_path *here, struct td_path *there,
					     struct td_diff_spans *spans,
					     struct td_comparison *comparison);
