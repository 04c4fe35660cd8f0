// Which code is the user's own. Replies carry the verdict as "own", and clients only show it.
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"

struct td_trace;

// `path` is where the module lay on the traced system.
bool td_is_own_module(const char *path);
// A source file of an own module may still be the system's, as a header is. NULL counts as own.
bool td_is_own_file(const char *path);

bool td_is_own_line(const struct td_trace *trace, uint32_t module, const char *file);
// Of a real or an inlined frame. `file` and `function` may be NULL.
bool td_is_own_frame(const struct td_trace *trace, uint32_t module, const char *file,
		     const char *function);
// Of a whole function, whatever was inlined into it. `entry` is the file's own address.
TD_MUST_USE struct td_error *td_is_own_function(struct td_trace *trace, uint32_t module,
						uint64_t entry, bool *ret);
