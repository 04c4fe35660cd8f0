// One x86 instruction as text.
#pragma once

#include <stdbool.h>

#include "base/file.h"

#define TD_INSTRUCTION_TEXT_BYTES 128

enum td_syntax { TD_SYNTAX_ATT, TD_SYNTAX_INTEL };

// `bits` is 16, 32 or 64. Branch targets are absolute, in lower-case hex. Returns false if the
// bytes are no instruction. Thread-safe.
bool td_disassemble(struct td_bytes code, uint64_t address, unsigned bits, enum td_syntax syntax,
		    char ret[TD_INSTRUCTION_TEXT_BYTES]);
