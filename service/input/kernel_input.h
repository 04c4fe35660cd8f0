// A kernel dump on the user's machine.
#pragma once

#include "service/input/input.h"

// The size of the dump that the payload is, or 0 if it is something else or a pipe.
uint64_t td_input_dump_bytes(const struct td_input *input);

// Replaces a dump with an archive of its flight recorder, and gives the size of that. `vmlinux` is
// a path, or NULL.
TD_MUST_USE struct td_error *td_input_extract(struct td_input *input, const char *vmlinux,
					      uint64_t *ret_bytes);
