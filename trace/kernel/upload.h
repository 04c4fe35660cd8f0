// Finds an ftrace recording or a kernel dump among an upload's files, and checks that it opens.
#pragma once

#include "trace/bundle/unpack/spool.h"
#include "trace/kernel/input.h"

// Whether a file that begins so is a trace by itself.
bool td_kernel_file_recognise(struct td_bytes head);

// `wanted` is the path of the dump or trace.dat to use among several, or NULL. Leaves `input` empty
// if the upload holds no such trace. Release it even after a failure.
TD_MUST_USE struct td_error *td_kernel_upload_read(const struct td_listing *listing,
						   const char *wanted, struct td_spool *spool,
						   struct td_kernel_input *input);
