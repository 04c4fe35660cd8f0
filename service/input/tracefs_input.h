// A copy of tracefs, as the PATH of a command.
#pragma once

#include "service/input/input.h"

// `path` is its top, and ends with a slash.
TD_MUST_USE struct td_error *td_tracefs_input_open(const char *path, struct td_input *input);
