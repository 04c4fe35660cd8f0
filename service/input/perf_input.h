// A perf.data on the command line, with the binaries that this machine has for it.
#pragma once

#include "service/input/input.h"

bool td_is_perf_data(const char *path);

// `data` is the file, also in a folder that `perf record --kcore` made. `symfs` may be NULL.
TD_MUST_USE struct td_error *td_perf_input_open(const char *data, const char *symfs,
						struct td_input *input);
