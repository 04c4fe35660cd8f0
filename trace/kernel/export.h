// The download of an ftrace recording or a kernel dump. It needs no index.
#pragma once

#include "trace/bundle/pack.h"
#include "trace/kernel/input.h"

#define TD_SAVED_DUMP "vmcore"

// A recording becomes a whole tracefs folder. A dump goes as it came, with its vmlinux if there is
// one. `labels` is the text of TD_LABELS_FILE. The caller finishes `out`.
TD_MUST_USE struct td_error *td_kernel_save(const struct td_kernel_input *input,
					    const struct td_files *files, const char *labels,
					    enum td_archive_format format, struct td_writer *out);
