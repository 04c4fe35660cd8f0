// Which code a comparison covers.
#pragma once

#include "trace/replay/stack/backtrace.h"

// All zeroes stands for own code. The strings are borrowed.
struct td_diff_scope {
	// Only those with these base names. One that is not own is then compared whole.
	TD_VEC(const char *) modules;
	// Only source files that have one of these in their path, as whole names, own or not.
	TD_VEC(const char *) paths;
};

void td_diff_scope_deinit(struct td_diff_scope *scope);

bool td_diff_scope_has_module(const struct td_diff_scope *scope, const struct td_trace *trace,
			      uint32_t module);
// Of a real or an inlined frame in such a module. `file` and `function` may be NULL.
bool td_diff_scope_has_frame(const struct td_diff_scope *scope, const struct td_trace *trace,
			     uint32_t module, const char *file, const char *function);

// The place in `frames` of the innermost that is compared, within the innermost real one; else 0.
size_t td_diff_scope_find_frame(const struct td_diff_scope *scope,
				const struct td_backtrace *backtrace);

// Refuses a module or a path that neither run has.
TD_MUST_USE struct td_error *td_diff_scope_check(const struct td_diff_scope *scope,
						 struct td_trace *here, struct td_trace *there);
