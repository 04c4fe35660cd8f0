// Split DWARF: a skeleton unit in the module, and the rest in a .dwo file or a .dwp package.
#pragma once

#include "base/map.h"
#include "trace/symbols/dwarf.h"
#include "trace/symbols/intervals.h"

// All zeroes is none.
struct td_split_unit {
	struct td_dwarf dwarf;
	Dwarf_Die die;
	// What its entries need of the skeleton, which libdw links only to a file that it opened
	// itself.
	struct td_bytes addresses, ranges;
	uint64_t base;
	uint16_t version;
	uint8_t address_size, offset_size;
};

// The file that a skeleton names, or NULL for any other unit.
const char *td_skeleton_file(Dwarf_Die *unit);
// What a skeleton and its split unit have in common; 0 for any other unit.
uint64_t td_split_id(Dwarf_Die *unit);

// Adds the ids of a file's split units as keys. Damaged DWARF is TD_INVALID, here and below.
TD_MUST_USE struct td_error *td_split_list(struct td_elf *file, struct td_map *ids);

// Fails with TD_NOT_FOUND if `file` lacks the skeleton's unit. `module` has the skeleton.
TD_MUST_USE struct td_error *td_split_open(struct td_split_unit *split, struct td_elf *file,
					   const struct td_dwarf *module, Dwarf_Die *skeleton);
// Also after a failure.
void td_split_close(struct td_split_unit *split);

// Adds the code of one of its entries, as dwarf_ranges() would give it.
TD_MUST_USE struct td_error *td_split_ranges(const struct td_split_unit *split, Dwarf_Die *die,
					     struct td_intervals *ranges);
