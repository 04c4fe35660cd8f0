// What straight-line x86-64 code says by itself: the constants that it passes, and the variable
// that it changes. Addresses are the file's own.
#pragma once

#include "trace/symbols/elf.h"

#define TD_REGISTERS 16
#define TD_ARGUMENTS 6
#define TD_MAX_CONSTANTS 8

struct td_register {
	enum {
		TD_REGISTER_UNTOUCHED,
		TD_REGISTER_CONSTANT,
		TD_REGISTER_COPY,
		TD_REGISTER_UNKNOWN
	} state;
	uint64_t value; // the constant, or the number of the untouched register that was copied
};

// All zeroes is the state before any code.
struct td_operands {
	struct td_register registers[TD_REGISTERS];
	uint64_t constants[TD_MAX_CONSTANTS]; // the first that may be addresses, wherever they went
	unsigned constant_count;
	uint64_t written;		   // the latest address that was written to, or 0
	unsigned instructions, written_at; // how many there were, in all and before that write
	bool adds_one;			   // to anything
};

// In the order of the System V ABI, from 0.
static inline struct td_register td_argument(const struct td_operands *operands, unsigned place)
{
	return operands->registers[(const int[TD_ARGUMENTS]){ 7, 6, 2, 1, 8, 9 }[place]];
}

// Goes on through `code`, which lies at `address`. Thread-safe.
void td_operands_follow(struct td_operands *operands, struct td_bytes code, uint64_t address);

// The text at an address in .rodata, or NULL if there is none. It lives as long as the file.
const char *td_elf_literal(const struct td_elf *elf, uint64_t address);
// The name in .symtab of the variable at an address, not demangled; or NULL.
const char *td_elf_variable(const struct td_elf *elf, uint64_t address);
