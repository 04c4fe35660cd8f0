// Which code is the user's own. Replies carry the verdict as "own", and clients only show it.
// Verdicts are cached in the trace, so these are quick enough for every instruction.
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"

struct td_trace;
struct td_own_cache;

// The trace must outlive it.
TD_MUST_USE struct td_error *td_own_cache_new(struct td_trace *trace, struct td_own_cache **ret);
// Accepts NULL.
void td_own_cache_free(struct td_own_cache *cache);

// Whether it may hold own code.
bool td_is_own_module(const struct td_trace *trace, uint32_t module);
// A source file of an own module may still be foreign, as a header is. NULL counts as own.
bool td_is_own_file(const struct td_trace *trace, const char *path);

// `file` may be NULL. In a module whose own code has lines, what has none was linked in from
// elsewhere, and is not own.
bool td_is_own_line(const struct td_trace *trace, uint32_t module, const char *file);
// Of a real or an inlined frame. `file` and `function` may be NULL. Prefer it where there may be
// no debug information: it knows frameworks and run-times by their functions' names too.
bool td_is_own_frame(const struct td_trace *trace, uint32_t module, const char *file,
		     const char *function);
// Of a whole function, whatever was inlined into it. `entry` is the file's own address.
TD_MUST_USE struct td_error *td_is_own_function(struct td_trace *trace, uint32_t module,
						uint64_t entry, bool *ret);
