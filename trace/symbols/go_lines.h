// Source positions from Go's own table.
#pragma once

#include "trace/symbols/go_table.h"
#include "trace/symbols/lines.h"

// As td_lines_visit(), with a package for a compilation unit.
TD_MUST_USE struct td_error *td_go_lines_visit(const struct td_go_table *table,
					       const struct td_address_range *wanted, size_t count,
					       const struct td_line_visitor *visitor);
