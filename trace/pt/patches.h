// Finds the patch that holds at an address and a time, however many there are and however they
// overlap. The look-ups are thread-safe.
#pragma once

#include "base/map.h"
#include "trace/bundle/patch_file.h"

// Patches go by their place in the list. These are the ones that a process has had so far.
struct td_patch_history {
	uint32_t first, end; // both 0 for none
};

// The addresses between two neighbouring starts or ends of patches, of any process and time.
struct td_patch_cell {
	uint64_t start, end;
	bool is_patched; // whether a patch with bytes ever covers it
};

// All zeroes is an empty one.
struct td_patches {
	struct td_patch_list list;
	TD_VEC(uint64_t) bounds;  // of the cells, sorted
	TD_VEC(bool) are_patched; // for the cell that each bound begins
	// A segment tree over the cells. A patch is listed in the few nodes that together cover it.
	// Node n lists members[starts[n]] to before members[starts[n + 1]], in order.
	TD_VEC(size_t) starts;
	TD_VEC(uint32_t) members;
};

// The file must outlive `patches`. Call td_patches_deinit() even after a failure.
TD_MUST_USE struct td_error *td_patches_load(struct td_patches *patches, struct td_bytes file);
void td_patches_deinit(struct td_patches *patches);

struct td_patch_history td_patches_history(const struct td_patches *patches, uint64_t pid,
					   uint64_t tsc);
// The last of them that covers the address, or TD_NONE.
uint32_t td_patches_find(const struct td_patches *patches, struct td_patch_history history,
			 uint64_t address);
struct td_patch_cell td_patches_cell(const struct td_patches *patches, uint64_t address);
