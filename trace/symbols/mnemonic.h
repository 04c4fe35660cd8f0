// Instruction names as objdump, GDB and compilers spell them.
//
// Zydis knows one name for each condition ("jnbe" for "ja"), and in AT&T syntax it gives size
// suffixes by a rule that yields "movqq" and "movzxb", and none at all to x87 instructions.
#pragma once

#include <Zydis/Zydis.h>

#include "trace/symbols/disassembler.h"

#define TD_MNEMONIC_BYTES 32

// Changes `name`, which is how Zydis's formatter wrote the instruction's.
void td_mnemonic_respell(const ZydisDecodedInstruction *instruction,
			 const ZydisDecodedOperand *operands, enum td_syntax syntax,
			 char name[TD_MNEMONIC_BYTES]);
