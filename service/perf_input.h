// A perf.data on the command line: a file, a folder that `perf record --kcore` made, or a folder
// that holds either.
#pragma once

#include "service/input.h"

// Leaves the input as it is if the path is something else. `symfs` may be NULL.
TD_MUST_USE struct td_error *td_perf_input_open(const char *path, const char *symfs,
						struct td_input *input);
