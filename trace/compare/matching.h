// Matches the lines of two builds: by the stored source or, for a file that a run did not keep,
// by the functions that they are in and the size of their code.
#pragma once

#include "trace/compare/code.h"

// Fills in the `matches` and the `outline` of both.
TD_MUST_USE struct td_error *td_lines_match(struct td_diff_code *here, struct td_diff_code *there);
