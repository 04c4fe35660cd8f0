#include "trace/symbols/operands.h"

#include <Zydis/Zydis.h>
#include <gelf.h>
#include <limits.h>

#define MAX_LITERAL_BYTES 1024
#define LOWEST_ADDRESS 0x1000

// -1 for anything but a general register.
static int register_of(const ZydisDecodedOperand *operand)
{
	if (operand->type != ZYDIS_OPERAND_TYPE_REGISTER)
		return -1;
	ZydisRegister whole =
		ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, operand->reg.value);
	return ZydisRegisterGetClass(whole) == ZYDIS_REGCLASS_GPR64 ? ZydisRegisterGetId(whole) :
								      -1;
}

static bool find_address(const ZydisDecodedInstruction *instruction,
			 const ZydisDecodedOperand *operand, uint64_t at, uint64_t *ret)
{
	return operand->type == ZYDIS_OPERAND_TYPE_MEMORY &&
	       ZYAN_SUCCESS(ZydisCalcAbsoluteAddress(instruction, operand, at, ret));
}

// What an instruction gives its first operand.
static struct td_register find_result(const struct td_operands *state,
				      const ZydisDecodedInstruction *instruction,
				      const ZydisDecodedOperand *operands, uint64_t at)
{
	const ZydisDecodedOperand *source = &operands[1];
	ZydisMnemonic mnemonic = instruction->mnemonic;
	int from = register_of(source);
	uint64_t address;
	if (mnemonic == ZYDIS_MNEMONIC_LEA && find_address(instruction, source, at, &address))
		return (struct td_register){ TD_REGISTER_CONSTANT, address };
	if (mnemonic == ZYDIS_MNEMONIC_XOR && from >= 0 && from == register_of(operands))
		return (struct td_register){ TD_REGISTER_CONSTANT, 0 };
	if (mnemonic == ZYDIS_MNEMONIC_MOV && source->type == ZYDIS_OPERAND_TYPE_IMMEDIATE)
		return (struct td_register){ TD_REGISTER_CONSTANT, source->imm.value.u };
	if (mnemonic != ZYDIS_MNEMONIC_MOV || from < 0)
		return (struct td_register){ TD_REGISTER_UNKNOWN };
	if (state->registers[from].state == TD_REGISTER_UNTOUCHED)
		return (struct td_register){ TD_REGISTER_COPY, (uint64_t)from };
	return state->registers[from];
}

static bool adds_one(const ZydisDecodedInstruction *instruction, const ZydisDecodedOperand *source)
{
	return instruction->mnemonic == ZYDIS_MNEMONIC_INC ||
	       (instruction->mnemonic == ZYDIS_MNEMONIC_ADD &&
		source->type == ZYDIS_OPERAND_TYPE_IMMEDIATE && source->imm.value.u == 1);
}

static void follow_instruction(struct td_operands *state,
			       const ZydisDecodedInstruction *instruction,
			       const ZydisDecodedOperand *operands, uint64_t at)
{
	struct td_register result = find_result(state, instruction, operands, at);
	if (result.state == TD_REGISTER_CONSTANT && result.value >= LOWEST_ADDRESS &&
	    register_of(&operands[1]) < 0 && state->constant_count < TD_MAX_CONSTANTS)
		state->constants[state->constant_count++] = result.value;
	state->adds_one |= adds_one(instruction, &operands[1]);
	for (unsigned i = 0; i < instruction->operand_count; i++) {
		const ZydisDecodedOperand *operand = &operands[i];
		if (!(operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE))
			continue;
		uint64_t address;
		if (find_address(instruction, operand, at, &address))
			state->written = address, state->written_at = state->instructions;
		if (register_of(operand) >= 0)
			state->registers[register_of(operand)] =
				i ? (struct td_register){ TD_REGISTER_UNKNOWN } : result;
	}
}

void td_operands_follow(struct td_operands *operands, struct td_bytes code, uint64_t address)
{
	ZydisDecoder decoder;
	ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
	ZydisDecodedInstruction instruction;
	ZydisDecodedOperand decoded[ZYDIS_MAX_OPERAND_COUNT] = { 0 };
	for (size_t at = 0; ZYAN_SUCCESS(ZydisDecoderDecodeFull(
		     &decoder, code.data + at, code.size - at, &instruction, decoded));
	     at += instruction.length, operands->instructions++)
		follow_instruction(operands, &instruction, decoded, address + at);
}

const char *td_elf_literal(const struct td_elf *elf, uint64_t address)
{
	struct td_section section = td_elf_find_section(elf, ".rodata");
	uint64_t start = address - section.address;
	for (uint64_t at = start; at < section.bytes.size && at - start < MAX_LITERAL_BYTES; at++) {
		uint8_t byte = section.bytes.data[at];
		if (!byte)
			return at > start ? (const char *)section.bytes.data + start : NULL;
		if (byte < ' ' && byte != '\n' && byte != '\r' && byte != '\t' && byte != '\033')
			break;
	}
	return NULL;
}

const char *td_elf_variable(const struct td_elf *elf, uint64_t address)
{
	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf->handle, section));) {
		GElf_Shdr header;
		if (!gelf_getshdr(section, &header) || header.sh_type != SHT_SYMTAB)
			continue;
		Elf_Data *symbols = elf_getdata(section, NULL);
		GElf_Sym symbol;
		for (int i = 0; i < INT_MAX && gelf_getsym(symbols, i, &symbol); i++)
			if (symbol.st_value == address &&
			    GELF_ST_TYPE(symbol.st_info) == STT_OBJECT)
				return elf_strptr(elf->handle, header.sh_link, symbol.st_name);
		break;
	}
	return NULL;
}
