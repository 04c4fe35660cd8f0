#include "trace/symbols/mnemonic.h"

#include <stdio.h>
#include <string.h>

#include "base/text.h"

static void spell(char name[TD_MNEMONIC_BYTES], const char *stem, const char *suffix)
{
	snprintf(name, TD_MNEMONIC_BYTES, "%s%s", stem, suffix);
}

// The low four bits of the opcode are the condition.
static bool respell_condition(const ZydisDecodedInstruction *instruction, char *name)
{
	static const char *const conditions[] = { "o", "no", "b", "ae", "e", "ne", "be", "a",
						  "s", "ns", "p", "np", "l", "ge", "le", "g" };
	ZydisInstructionCategory category = instruction->meta.category;
	int row = instruction->opcode >> 4;
	const char *stem = NULL;
	if (category == ZYDIS_CATEGORY_CMOV)
		stem = "cmov";
	else if (category == ZYDIS_CATEGORY_SETCC)
		stem = "set";
	else if (category == ZYDIS_CATEGORY_COND_BR && (row == 7 || row == 8))
		stem = "j";
	if (stem)
		spell(name, stem, conditions[instruction->opcode & 0xf]);
	return stem;
}

static const char *integer_suffix(const ZydisDecodedOperand *operand)
{
	return operand->size == 8  ? "b" :
	       operand->size == 16 ? "w" :
	       operand->size == 32 ? "l" :
				     "q";
}

static const char *x87_suffix(const ZydisDecodedOperand *operand)
{
	switch (operand->element_type) {
	case ZYDIS_ELEMENT_TYPE_FLOAT32:
		return "s";
	case ZYDIS_ELEMENT_TYPE_FLOAT64:
		return "l";
	case ZYDIS_ELEMENT_TYPE_FLOAT80:
		return "t";
	case ZYDIS_ELEMENT_TYPE_INT:
		return operand->size == 16 ? "s" : operand->size == 32 ? "l" : "ll";
	default:
		return "";
	}
}

static void respell_x87(const ZydisDecodedInstruction *instruction,
			const ZydisDecodedOperand *operands, const char *stem, char *name)
{
	for (int i = 0; i < instruction->operand_count_visible; i++) {
		if (operands[i].type == ZYDIS_OPERAND_TYPE_MEMORY) {
			spell(name, stem, x87_suffix(&operands[i]));
			return;
		}
	}
	// With st(i) as the destination, AT&T swaps the plain and the reversed operation.
	bool pops = instruction->opcode == 0xde;
	bool is_sub = td_starts_with(stem, "fsub");
	if ((pops || instruction->opcode == 0xdc) && (is_sub || td_starts_with(stem, "fdiv")))
		snprintf(name, TD_MNEMONIC_BYTES, "%s%s%s", is_sub ? "fsub" : "fdiv",
			 strchr(stem, 'r') ? "" : "r", pops ? "p" : "");
}

// A vector or mask register tells the size by itself.
static bool has_vector_operand(const ZydisDecodedInstruction *instruction,
			       const ZydisDecodedOperand *operands)
{
	for (int i = 0; i < instruction->operand_count_visible; i++) {
		if (operands[i].type != ZYDIS_OPERAND_TYPE_REGISTER)
			continue;
		ZydisRegisterClass class = ZydisRegisterGetClass(operands[i].reg.value);
		if (class == ZYDIS_REGCLASS_MMX || class == ZYDIS_REGCLASS_XMM ||
		    class == ZYDIS_REGCLASS_YMM || class == ZYDIS_REGCLASS_ZMM ||
		    class == ZYDIS_REGCLASS_MASK)
			return true;
	}
	return false;
}

// Of arithmetic and no-ops, which come in several sizes.
static bool has_only_a_memory_operand(const ZydisDecodedInstruction *instruction,
				      const ZydisDecodedOperand *operands)
{
	ZydisInstructionCategory category = instruction->meta.category;
	return instruction->operand_count_visible == 1 &&
	       operands->type == ZYDIS_OPERAND_TYPE_MEMORY &&
	       (category == ZYDIS_CATEGORY_BINARY || category == ZYDIS_CATEGORY_LOGICAL ||
		category == ZYDIS_CATEGORY_WIDENOP);
}

static void respell_att(const ZydisDecodedInstruction *instruction,
			const ZydisDecodedOperand *operands, char *name)
{
	static const char *const renamed[][2] = {
		{ "cbw", "cbtw" }, { "cwde", "cwtl" }, { "cdqe", "cltq" },
		{ "cwd", "cwtd" }, { "cdq", "cltd" },  { "cqo", "cqto" },
	};
	const char *stem = ZydisMnemonicGetString(instruction->mnemonic);
	if (td_starts_with(stem, "movzx") || td_starts_with(stem, "movsx"))
		snprintf(name, TD_MNEMONIC_BYTES, "%.4s%s%s", stem, integer_suffix(&operands[1]),
			 integer_suffix(&operands[0]));
	else if (instruction->meta.category == ZYDIS_CATEGORY_X87_ALU)
		respell_x87(instruction, operands, stem, name);
	else if (instruction->meta.branch_type == ZYDIS_BRANCH_TYPE_NEAR ||
		 has_vector_operand(instruction, operands))
		spell(name, stem, "");
	else if (has_only_a_memory_operand(instruction, operands))
		spell(name, stem, integer_suffix(operands));
	for (size_t i = 0; i < TD_COUNT(renamed); i++)
		if (td_text_equal(stem, renamed[i][0]))
			spell(name, renamed[i][1], "");
}

void td_mnemonic_respell(const ZydisDecodedInstruction *instruction,
			 const ZydisDecodedOperand *operands, enum td_syntax syntax,
			 char name[TD_MNEMONIC_BYTES])
{
	if (!respell_condition(instruction, name) && syntax == TD_SYNTAX_ATT)
		respell_att(instruction, operands, name);
}
