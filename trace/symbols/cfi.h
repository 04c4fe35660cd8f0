// Call frame information of x86-64: how an unwinder gets from a frame to its caller.
#pragma once

#include "trace/symbols/dwarf.h"

// DWARF's numbers.
enum { TD_DWARF_RBP = 6, TD_DWARF_RSP = 7, TD_DWARF_RIP = 16, TD_DWARF_REGISTERS };

// Where the caller's value of a register is.
struct td_saved_register {
	enum { TD_SAVED_UNCHANGED, TD_SAVED_AT_CFA, TD_SAVED_AT_BASE, TD_SAVED_IN_BASE } kind;
	uint8_t base; // a register
	int64_t offset;
};

struct td_frame_rule {
	// The canonical frame address is base + offset; if indirect, the word there plus `addend`.
	uint8_t base;
	bool is_indirect;
	int64_t offset, addend;
	struct td_saved_register saved[TD_DWARF_REGISTERS];
};

// One module's. Set the first two members, and zero the others. Not thread-safe.
struct td_cfi {
	struct td_elf *elf, *debug; // the second may be NULL
	Dwarf_CFI *eh_frame, *debug_frame;
	struct td_dwarf dwarf;
	bool has_tried_eh_frame, has_tried_debug_frame;
};

// `address` is the file's own. False if it has no rule, or one in a form that compilers do not use.
bool td_cfi_find(struct td_cfi *cfi, uint64_t address, struct td_frame_rule *ret);
void td_cfi_deinit(struct td_cfi *cfi);
