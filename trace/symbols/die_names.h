// The qualified names of the functions that DWARF describes.
#pragma once

#include "base/map.h"
#include "base/vec.h"
#include "trace/symbols/die.h"

// A cache. All zeroes is an empty one. Not thread-safe.
struct td_die_names {
	TD_VEC(char *) names;
	struct td_map name_by_entry;
	// An entry has no link to its parent, so the units that need those are indexed.
	TD_VEC(Dwarf_Die) scopes;
	struct td_map scope_by_entry;
};

// Gives NULL for a function without a name. The name lasts until the next trim.
TD_MUST_USE struct td_error *td_die_names_get(struct td_die_names *cache, Dwarf_Die *function,
					      const char **ret);
// Empties the cache if it has grown large.
void td_die_names_trim(struct td_die_names *cache);
void td_die_names_deinit(struct td_die_names *cache);
