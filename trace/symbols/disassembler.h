// One x86 instruction, as text or by its kind.
#pragma once

#include <stdbool.h>

#include "base/file.h"

#define TD_INSTRUCTION_TEXT_BYTES 128

enum td_syntax { TD_SYNTAX_ATT, TD_SYNTAX_INTEL };

// `bits` is 16, 32 or 64. Branch targets are absolute, in lower-case hex. Returns false if the
// bytes are no instruction. Thread-safe.
bool td_disassemble(struct td_bytes code, uint64_t address, unsigned bits, enum td_syntax syntax,
		    char ret[TD_INSTRUCTION_TEXT_BYTES]);

// An instruction without its operands.
struct td_instruction_kind {
	uint16_t mnemonic; // equal for the same operation
	uint8_t length;
	// Of a conditional jump, 16 plus its code, whose lowest bit negates it; else 0.
	uint8_t condition;
	// It only moves values among registers and the stack, or jumps or returns: compilers add
	// such instructions, and give them whatever line is near.
	bool is_filler;
	int64_t distance; // from the end of a direct jump to its target; else 0
};

// Returns false if the bytes are no instruction. Thread-safe.
bool td_instruction_classify(struct td_bytes code, unsigned bits, struct td_instruction_kind *ret);
