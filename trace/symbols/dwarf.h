// A file's DWARF, as libdw is given it: a view of only the sections that are read, unpacked.
//
// The view names no other file, so an upload cannot make libdw open a path. One way is left to it:
// never ask dwarf_get_units() or dwarf_cu_info() for a skeleton's split unit.
#pragma once

#include "base/writer.h"
#include "trace/symbols/die.h"
#include "trace/symbols/elf.h"

enum td_debug_section {
	TD_DEBUG_INFO,
	TD_DEBUG_TYPES,
	TD_DEBUG_ABBREV,
	TD_DEBUG_STR,
	TD_DEBUG_STR_OFFSETS,
	TD_DEBUG_LINE,
	TD_DEBUG_LINE_STR,
	TD_DEBUG_ADDR,
	TD_DEBUG_RANGES,
	TD_DEBUG_RNGLISTS,
	TD_DEBUG_FRAME,
	TD_DEBUG_LOC,
	TD_DEBUG_LOCLISTS,
	TD_DEBUG_CU_INDEX,
	TD_DEBUG_SECTIONS,
};

// All zeroes is an empty one. It borrows from its file.
struct td_dwarf {
	struct td_bytes sections[TD_DEBUG_SECTIONS]; // those that the file lacks are empty
	bool is_split;	    // the sections are those of a .dwo or .dwp file
	bool has_locations; // set by a caller that needs the lists of where variables are
	struct Elf *view;
	struct td_writer names; // of its sections
	Dwarf *handle;
};

// Fills `sections`. Damaged or unreadable DWARF is TD_INVALID, here and below.
TD_MUST_USE struct td_error *td_dwarf_read(struct td_dwarf *dwarf, struct td_elf *elf);
// Makes `handle`, for what is in `sections` now.
TD_MUST_USE struct td_error *td_dwarf_begin(struct td_dwarf *dwarf, const struct td_elf *elf);
// Both of those.
TD_MUST_USE struct td_error *td_dwarf_open(struct td_dwarf *dwarf, struct td_elf *elf);
// Also after a failure.
void td_dwarf_close(struct td_dwarf *dwarf);
