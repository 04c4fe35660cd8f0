// What a trace's DWARF says of the code at an address: how to unwind it, and which functions it is
// in. Debug information that is damaged is as good as none.
#pragma once

#include "trace/replay/trace.h"
#include "trace/symbols/die_names.h"

// A cache. Set `trace`, and leave the rest zero. What it gives lives as long as it does.
struct td_debug_info {
	struct td_trace *trace;
	TD_VEC(struct td_debug_module *) modules;
	struct td_die_names names;
};

void td_debug_info_deinit(struct td_debug_info *info);

// `address` is the module's own, here and below. The caller frees *ret, which may be NULL.
TD_MUST_USE struct td_error *td_debug_unwind_rules(struct td_debug_info *info, uint32_t module,
						   uint64_t address, Dwarf_Frame **ret);

// All zeroes is an empty one.
struct td_scopes {
	TD_VEC(Dwarf_Die) functions; // the real one, and then those inlined into it
	bool is_in_prologue;	     // so its arguments may not be in their places yet
	// The call that returns to the next byte, if it has an entry.
	bool has_call;
	Dwarf_Die call;
};

// Fills empty `scopes`. Free its `functions` even after a failure.
TD_MUST_USE struct td_error *td_debug_scopes(struct td_debug_info *info, uint32_t module,
					     uint64_t address, struct td_scopes *scopes);
