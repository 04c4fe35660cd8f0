// Writes the index of an ftrace recording or a kernel dump.
#pragma once

#include "trace/index/build.h"
#include "trace/kernel/input.h"

// Writes a new SQLite file at `path`, without syncing it. A dump that needs its vmlinux gets an
// index too, with what can be read without. Release `summary` even after a failure.
TD_MUST_USE struct td_error *td_kernel_index_build(const struct td_kernel_input *input,
						   const struct td_files *files, const char *path,
						   struct td_index_summary *summary);
