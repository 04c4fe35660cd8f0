// Random programs, with every kind of branch. Their code means the same in 32-bit and 64-bit mode.
#pragma once

#include "base/error.h"
#include "tests/sim/chance.h"

#define PROGRAM_ADDRESS 0x400000
#define PROGRAM_FUNCTIONS 24
#define FUNCTION_SLOTS 8
// A slot is some filler and at most one branch. Branches lead to the start of a slot.
#define SLOT_BYTES 16

#define PTWRITE "\xf3\x0f\xae\xe0"

static inline uint64_t slot_address(uint64_t function, uint64_t slot)
{
	return PROGRAM_ADDRESS + (function * FUNCTION_SLOTS + slot) * SLOT_BYTES;
}

// Writes an ELF file with the first functions of the program that the seed stands for. A plain one
// has no events, and does nothing odd to the stack.
TD_MUST_USE struct td_error *write_program(uint64_t seed, bool is_plain, unsigned functions,
					   int fd);
