#include "trace/symbols/disassembler.h"

#include <Zydis/Zydis.h>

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
}

bool td_disassemble(struct td_bytes code, uint64_t address, unsigned bits, enum td_syntax syntax,
		    char ret[TD_INSTRUCTION_TEXT_BYTES])
{
	ZydisDecoder decoder;
	ZydisDecoderContext context;
	ZydisDecodedInstruction instruction;
	ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
	ZydisFormatter formatter;
	init_decoder(&decoder, bits);
	init_formatter(&formatter, syntax);
	return ZYAN_SUCCESS(ZydisDecoderDecodeInstruction(&decoder, &context, code.data, code.size,
							  &instruction)) &&
	       ZYAN_SUCCESS(ZydisDecoderDecodeOperands(&decoder, &context, &instruction, operands,
						       instruction.operand_count)) &&
	       ZYAN_SUCCESS(ZydisFormatterFormatInstruction(
		       &formatter, &instruction, operands, instruction.operand_count_visible, ret,
		       TD_INSTRUCTION_TEXT_BYTES, address, NULL));
}
