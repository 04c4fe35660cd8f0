// A changed line may have no instructions: it defines a constant or a macro, or the compiler merged
// it with others or worked it out beforehand. Lines that ran then stand in for it.
#pragma once

#include "trace/compare/suspects/sites.h"

struct td_stand_in {
	uint32_t change;      // the site of the changed line, or TD_NONE
	struct td_bytes name; // of the definition that holds it; empty if it is just nearby
	bool is_function;     // that definition is
	bool is_local;	      // it is a variable within a function
};

// Set `sites`, and leave the rest zero.
struct td_stand_ins {
	const struct td_own_sites *sites;
	TD_VEC(struct td_stand_in) unseen;
	struct td_map by_name; // changes that were not seen to run, by their definitions' names
};

TD_MUST_USE struct td_error *td_stand_ins_load(struct td_stand_ins *stand_ins);
void td_stand_ins_deinit(struct td_stand_ins *stand_ins);

// Whether a changed line is a branch's condition, and so has no effect unless the run parts there.
bool td_is_changed_condition(const struct td_own_sites *sites, const struct td_own_site *site);

// A change next to the site's line or, failing that, in a definition which the line names.
struct td_stand_in td_stand_in_find(const struct td_stand_ins *stand_ins,
				    const struct td_own_site *site);
