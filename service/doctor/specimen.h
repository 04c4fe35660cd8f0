// The program that `doctor` records, and the way through it, which is known without running it.
//
// It forks. Then both processes take a long, irregular series of branches, calls and returns.
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"
#include "trace/symbols/intervals.h"

// Writes it as a static executable.
TD_MUST_USE struct td_error *td_specimen_write(const char *path);

// Appends the ranges of code that a process runs, in order. No range begins where the last ended.
TD_MUST_USE struct td_error *td_specimen_path(bool is_child, struct td_intervals *path);
