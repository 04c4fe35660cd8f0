#include "trace/symbols/disassembler.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "trace/symbols/mnemonic.h"

static void init_decoder(ZydisDecoder *decoder, unsigned bits)
{
	if (bits == 64)
		ZydisDecoderInit(decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
	else if (bits == 32)
		ZydisDecoderInit(decoder, ZYDIS_MACHINE_MODE_LEGACY_32, ZYDIS_STACK_WIDTH_32);
	else
		ZydisDecoderInit(decoder, ZYDIS_MACHINE_MODE_LEGACY_16, ZYDIS_STACK_WIDTH_16);
}

static void init_formatter(ZydisFormatter *formatter, enum td_syntax syntax)
{
	static const struct {
		ZydisFormatterProperty property;
		ZyanUPointer value;
	} style[] = {
		{ ZYDIS_FORMATTER_PROP_HEX_UPPERCASE, ZYAN_FALSE },
		{ ZYDIS_FORMATTER_PROP_ADDR_PADDING_ABSOLUTE, ZYDIS_PADDING_DISABLED },
		{ ZYDIS_FORMATTER_PROP_DISP_PADDING, ZYDIS_PADDING_DISABLED },
		{ ZYDIS_FORMATTER_PROP_IMM_PADDING, ZYDIS_PADDING_DISABLED },
	};
	ZydisFormatterInit(formatter, syntax == TD_SYNTAX_INTEL ? ZYDIS_FORMATTER_STYLE_INTEL :
								  ZYDIS_FORMATTER_STYLE_ATT);
	for (size_t i = 0; i < TD_COUNT(style); i++)
		ZydisFormatterSetProperty(formatter, style[i].property, style[i].value);
	ZydisFormatterSetProperty(formatter, ZYDIS_FORMATTER_PROP_FORCE_SIZE,
				  syntax == TD_SYNTAX_INTEL);
}

static bool decode(struct td_bytes code, unsigned bits, ZydisDecodedInstruction *instruction,
		   ZydisDecodedOperand *operands)
{
	ZydisDecoder decoder;
	init_decoder(&decoder, bits);
	if (ZYAN_FAILED(
		    ZydisDecoderDecodeFull(&decoder, code.data, code.size, instruction, operands)))
		return false;
	// A long no-op's register field means nothing.
	if (instruction->mnemonic == ZYDIS_MNEMONIC_NOP && instruction->operand_count_visible > 1)
		instruction->operand_count_visible = 1;
	return true;
}

static bool is_indirect_branch(const ZydisDecodedInstruction *instruction,
			       const ZydisDecodedOperand *operands)
{
	return (instruction->mnemonic == ZYDIS_MNEMONIC_CALL ||
		instruction->mnemonic == ZYDIS_MNEMONIC_JMP) &&
	       (operands->type == ZYDIS_OPERAND_TYPE_REGISTER ||
		operands->type == ZYDIS_OPERAND_TYPE_MEMORY);
}

static void append(char text[TD_INSTRUCTION_TEXT_BYTES], size_t *length, const char *more)
{
	while (*more && *length < TD_INSTRUCTION_TEXT_BYTES - 1)
		text[(*length)++] = *more++;
	text[*length] = '\0';
}

// Branches that are newer than Zydis 4.0.
static bool name_new_branch(struct td_bytes code, enum td_syntax syntax,
			    char ret[TD_INSTRUCTION_TEXT_BYTES])
{
	uint64_t target;
	if (code.size == 3 + sizeof(target) && !memcmp(code.data, "\xd5\x00\xa1", 3)) {
		memcpy(&target, code.data + 3, sizeof(target));
		snprintf(ret, TD_INSTRUCTION_TEXT_BYTES, "jmpabs %s0x%" PRIx64,
			 syntax == TD_SYNTAX_ATT ? "$" : "", target);
		return true;
	}
	if (code.size != 4 || (code.data[0] | 1) != 0xf3 ||
	    memcmp(code.data + 1, "\x0f\x01\xca", 3) != 0)
		return false;
	snprintf(ret, TD_INSTRUCTION_TEXT_BYTES, "%s", code.data[0] == 0xf3 ? "eretu" : "erets");
	return true;
}

bool td_disassemble(struct td_bytes code, uint64_t address, unsigned bits, enum td_syntax syntax,
		    char ret[TD_INSTRUCTION_TEXT_BYTES])
{
	ZydisDecodedInstruction instruction;
	ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
	ZydisFormatter formatter;
	ZydisFormatterTokenConst *token;
	char tokens[4 * TD_INSTRUCTION_TEXT_BYTES];
	if (bits == 64 && name_new_branch(code, syntax, ret))
		return true;
	init_formatter(&formatter, syntax);
	if (!decode(code, bits, &instruction, operands) ||
	    ZYAN_FAILED(ZydisFormatterTokenizeInstruction(&formatter, &instruction, operands,
							  instruction.operand_count_visible, tokens,
							  sizeof(tokens), address, &token, NULL)))
		return false;

	// Without a star, AT&T's indirect branch reads as a direct one. Zydis writes it only before
	// an absolute address.
	bool needs_star = syntax == TD_SYNTAX_ATT && is_indirect_branch(&instruction, operands);
	size_t length = 0;
	ZydisTokenType type = ZYDIS_TOKEN_INVALID;
	do {
		bool follows_mnemonic = type == ZYDIS_TOKEN_MNEMONIC;
		const char *value;
		char name[TD_MNEMONIC_BYTES];
		ZydisFormatterTokenGetValue(token, &type, &value);
		if (type == ZYDIS_TOKEN_MNEMONIC) {
			snprintf(name, sizeof(name), "%s", value);
			td_mnemonic_respell(&instruction, operands, syntax, name);
			value = name;
		}
		append(ret, &length, value + (needs_star && *value == '*'));
		if (follows_mnemonic && needs_star)
			append(ret, &length, "*");
	} while (ZYAN_SUCCESS(ZydisFormatterTokenNext(&token)));
	return true;
}

static bool is_filler(const ZydisDecodedInstruction *instruction,
		      const ZydisDecodedOperand *operands)
{
	switch (instruction->meta.category) {
	case ZYDIS_CATEGORY_NOP:
	case ZYDIS_CATEGORY_WIDENOP:
	case ZYDIS_CATEGORY_PUSH:
	case ZYDIS_CATEGORY_POP:
	case ZYDIS_CATEGORY_RET:
		return true;
	case ZYDIS_CATEGORY_UNCOND_BR:
		return instruction->raw.imm[0].is_relative;
	case ZYDIS_CATEGORY_DATAXFER:
		for (size_t i = 0; i < instruction->operand_count_visible; i++) {
			if (operands[i].type != ZYDIS_OPERAND_TYPE_REGISTER &&
			    (operands[i].type != ZYDIS_OPERAND_TYPE_MEMORY ||
			     operands[i].mem.base != ZYDIS_REGISTER_RSP))
				return false;
		}
		return true;
	default:
		return instruction->mnemonic == ZYDIS_MNEMONIC_LEAVE ||
		       (instruction->operand_count_visible &&
			operands->type == ZYDIS_OPERAND_TYPE_REGISTER &&
			operands->reg.value == ZYDIS_REGISTER_RSP);
	}
}

bool td_instruction_classify(struct td_bytes code, unsigned bits, struct td_instruction_kind *ret)
{
	ZydisDecodedInstruction instruction;
	ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
	if (!decode(code, bits, &instruction, operands))
		return false;
	bool jumps =
		instruction.raw.imm[0].is_relative && instruction.mnemonic != ZYDIS_MNEMONIC_CALL;
	bool is_jcc = jumps && (instruction.opcode >> 4 == 0x7 || instruction.opcode >> 4 == 0x8);
	*ret = (struct td_instruction_kind){ .mnemonic = (uint16_t)instruction.mnemonic,
					     .length = instruction.length,
					     .condition =
						     is_jcc ? 16 | (instruction.opcode & 15) : 0,
					     .is_filler = is_filler(&instruction, operands),
					     .distance =
						     jumps ? instruction.raw.imm[0].value.s : 0 };
	return true;
}
