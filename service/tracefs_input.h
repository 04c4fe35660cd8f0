// A copy of tracefs, as the PATH of a command.
#pragma once

#include "service/input.h"

// Leaves `input` as it is unless the folder has a per_cpu.
TD_MUST_USE struct td_error *td_tracefs_input_open(const char *path, struct td_input *input);
