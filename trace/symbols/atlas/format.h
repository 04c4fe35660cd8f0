// An atlas is the size of each part, in 64 bits, and then the parts. Each is an array, padded to a
// multiple of 8 bytes. A string goes by its offset in TD_ATLAS_STRINGS, where 0 stands for NULL.
#pragma once

#include "trace/symbols/atlas/atlas.h"

struct td_atlas_function {
	uint64_t entry;
	uint32_t symbol;
	uint16_t is_stub, is_gap;
};

// TD_ATLAS_FUNCTION_RANGES holds struct td_interval, and TD_ATLAS_SPANS struct td_address_range.

// Where a unit's items end in each part. They begin where those of the unit before end.
struct td_atlas_unit {
	uint32_t spans, declarations, lines, ranges;
};

// In TD_ATLAS_DECLARATIONS and TD_ATLAS_LINES.
struct td_atlas_point {
	uint64_t address;
	uint32_t file, line;
};

struct td_atlas_range {
	uint64_t start;
	uint32_t size, file, line;
	uint32_t call; // the innermost that was inlined, or TD_NONE
};

struct td_atlas_call {
	uint32_t parent; // an earlier one, or TD_NONE
	uint32_t function, file, line;
};

#define td_atlas_count(atlas, part, type) ((atlas)->parts[part].size / sizeof(type))
