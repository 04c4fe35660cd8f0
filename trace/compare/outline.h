// Matches the lines of a function that was edited. Its outline lists all its lines that have code,
// whether they ran or not, so the match does not depend on the paths that the runs took.
#pragma once

#include "trace/compare/code.h"

// Gives the lines of `here` the keys of their counterparts in `there`.
TD_MUST_USE struct td_error *td_outlines_match(struct td_diff_code *here,
					       struct td_diff_code *there);
