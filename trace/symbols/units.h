// The compilation units of a file's DWARF.
#pragma once

#include "trace/symbols/die.h"
#include "trace/symbols/elf.h"
#include "trace/symbols/line_table.h"

// The arguments last until td_units_visit() returns.
struct td_unit_visitor {
	struct td_error *(*unit)(void *context, Dwarf_Die *unit,
				 const struct td_line_sections *sections);
	void *context;
};

// Visits those that have a line table. Damaged or unreadable DWARF is TD_INVALID.
TD_MUST_USE struct td_error *td_units_visit(struct td_elf *elf,
					    const struct td_unit_visitor *visitor);

TD_MUST_USE struct td_error *td_unit_open_table(Dwarf_Die *unit,
						const struct td_line_sections *sections,
						struct td_line_table **ret);
