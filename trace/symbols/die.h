// DWARF's debugging information entries, in a td_dwarf.
#pragma once

#include <dwarf.h>
#include <elfutils/libdw.h>
#include <stdbool.h>

#include "base/error.h"

#define TD_DIE_MAX_DEPTH 1024

// TD_INVALID, with libdw's last error.
TD_RETURNS_ERROR struct td_error *td_dwarf_error(void);

// An attribute of the entry itself. An absent one gives NULL, 0 or false.
const char *td_die_string(Dwarf_Die *die, unsigned attribute);
uint64_t td_die_number(Dwarf_Die *die, unsigned attribute);
bool td_die_follow(Dwarf_Die *die, unsigned attribute, Dwarf_Die *ret);

struct td_die_visitor {
	// *scope is what the call for the entry's parent left there, and TD_NONE at the top.
	struct td_error *(*entry)(void *context, Dwarf_Die *die, uint32_t *scope);
	void *context;
};

// Visits all that lies below `unit`, parents first.
TD_MUST_USE struct td_error *td_die_walk(Dwarf_Die *unit, const struct td_die_visitor *visitor);
