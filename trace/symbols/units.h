// The compilation units of a module's DWARF, with what its supplements add.
#pragma once

#include "trace/symbols/line_table.h"
#include "trace/symbols/split.h"
#include "trace/symbols/supplements.h"

// All zeroes is an empty one. Damaged or unreadable DWARF is TD_INVALID in all that follows.
struct td_units {
	struct td_dwarf own, shared; // the second is dwz's file, or empty
	struct td_supplements *supplements;
	bool has_missed_split;
};

// `supplements` may be NULL. Call td_units_close() even after a failure.
TD_MUST_USE struct td_error *td_units_open(struct td_units *units, struct td_elf *elf,
					   struct td_supplements *supplements);
void td_units_close(struct td_units *units);

struct td_unit_visitor {
	struct td_error *(*unit)(void *context, Dwarf_Die *unit);
	void *context;
};

// Visits those that have a line table.
TD_MUST_USE struct td_error *td_units_visit(const struct td_units *units,
					    const struct td_unit_visitor *visitor);

// Also of a unit that is only imported by others.
TD_MUST_USE struct td_error *td_units_open_table(const struct td_units *units, Dwarf_Die *unit,
						 struct td_line_table **ret);

// Leaves `split` empty unless `unit` is a skeleton, and a supplement has the rest of it.
TD_MUST_USE struct td_error *td_units_open_split(struct td_units *units, Dwarf_Die *unit,
						 struct td_split_unit *split);
