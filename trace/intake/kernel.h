// An upload whose recording is of ftrace, or a kernel dump.
#pragma once

#include "trace/bundle/unpack/spool.h"
#include "trace/intake/choice.h"
#include "trace/kernel/input.h"

// Whether a file that begins so is a trace by itself.
bool td_kernel_file_recognise(struct td_bytes head);

// Gathers its files, and checks that it opens. Release `input` even after a failure.
TD_MUST_USE struct td_error *td_kernel_upload_read(const struct td_listing *listing,
						   const struct td_choice *choice,
						   struct td_spool *spool,
						   struct td_kernel_input *input);
