#include "collector/translator/runtime/code/decode.h"

#include <Zydis/Decoder.h>
#include <asm/prctl.h>

#include "collector/translator/runtime/code/shapes.h"
#include "collector/translator/runtime/loading/library.h"

static __typeof__(ZydisDecoderDecodeInstruction) *decode_instruction;
static __typeof__(ZydisDecoderDecodeOperands) *decode_operands;
static ZydisDecoder decoder;
static bool can_write_fs;

const char *td_decoder_load(const char *path, bool has_fsgsbase)
{
	struct td_library zydis;
	if (!td_library_load(path, &zydis))
		return "libZydis cannot be loaded";
	__typeof__(ZydisDecoderInit) *init = td_library_find(&zydis, "ZydisDecoderInit");
	decode_instruction = td_library_find(&zydis, "ZydisDecoderDecodeInstruction");
	decode_operands = td_library_find(&zydis, "ZydisDecoderDecodeOperands");
	if (!init || !decode_instruction || !decode_operands)
		return "libZydis is not of version 4";
	can_write_fs = has_fsgsbase;
	struct td_decoder_session session;
	td_decoder_enter(&session);
	init(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
	td_decoder_leave(&session);
	return NULL;
}

static void set_fs_base(uint64_t base)
{
	if (can_write_fs)
		__asm__ volatile("wrfsbase %0" : : "r"(base) : "memory");
	else
		td_sys(SYS_arch_prctl, ARCH_SET_FS, base);
}

void td_decoder_enter(struct td_decoder_session *session)
{
	static const uint64_t canary_block[8];
	td_save_vectors(&session->vectors);
	if (can_write_fs)
		__asm__ volatile("rdfsbase %0" : "=r"(session->fs_base));
	else
		td_sys(SYS_arch_prctl, ARCH_GET_FS, &session->fs_base);
	set_fs_base((uintptr_t)canary_block);
}

void td_decoder_leave(const struct td_decoder_session *session)
{
	set_fs_base(session->fs_base);
	td_restore_vectors(&session->vectors);
}

static unsigned register_bit(ZydisRegister name)
{
	// %ah to %bh come between %bl and %spl.
	if (name >= ZYDIS_REGISTER_AL && name <= ZYDIS_REGISTER_R15B)
		return 1U << (name -
			      (name < ZYDIS_REGISTER_AH ? ZYDIS_REGISTER_AL : ZYDIS_REGISTER_AH));
	if (name >= ZYDIS_REGISTER_AX && name <= ZYDIS_REGISTER_R15)
		return 1U << (name - ZYDIS_REGISTER_AX) % TD_REGISTER_COUNT;
	return 0;
}

static bool is_r10_or_r11(bool extension, unsigned field)
{
	return extension && (field & 6) == (TD_R10 & 7);
}

// Most instructions show by their encoding that they do not, which spares decoding their operands.
static bool may_use_r10_or_r11(const ZydisDecodedInstruction *zydis)
{
	const ZydisDecodedInstructionRaw *raw = &zydis->raw;
	if (zydis->encoding != ZYDIS_INSTRUCTION_ENCODING_LEGACY)
		return true;
	return is_r10_or_r11(raw->rex.R, raw->modrm.reg) ||
	       is_r10_or_r11(raw->rex.X, raw->sib.index) ||
	       is_r10_or_r11(raw->rex.B, raw->modrm.rm) ||
	       is_r10_or_r11(raw->rex.B, raw->sib.base) || is_r10_or_r11(raw->rex.B, zydis->opcode);
}

static bool may_be_shared(const ZydisDecodedOperandMem *memory)
{
	bool is_local = memory->base == ZYDIS_REGISTER_RSP ||
			(memory->base == ZYDIS_REGISTER_RBP && memory->disp.value <= 0);
	return memory->type == ZYDIS_MEMOP_TYPE_MEM && memory->segment != ZYDIS_REGISTER_FS &&
	       !is_local;
}

static void read_operands(const ZydisDecoderContext *context,
			  struct td_guest_instruction *instruction)
{
	ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
	uint8_t count = instruction->zydis.operand_count;
	if (count &&
	    !ZYAN_SUCCESS(decode_operands(&decoder, context, &instruction->zydis, operands, count)))
		instruction->is_odd = true;
	for (size_t i = 0; i < count && !instruction->is_odd; i++) {
		const ZydisDecodedOperand *operand = &operands[i];
		if (operand->type == ZYDIS_OPERAND_TYPE_REGISTER)
			instruction->registers |= register_bit(operand->reg.value);
		if (operand->type != ZYDIS_OPERAND_TYPE_MEMORY)
			continue;
		instruction->registers |=
			register_bit(operand->mem.base) | register_bit(operand->mem.index);
		instruction->may_share |= instruction->zydis.mnemonic != ZYDIS_MNEMONIC_NOP &&
					  may_be_shared(&operand->mem);
		instruction->may_write_code |= operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE &&
					       operand->mem.base != ZYDIS_REGISTER_RSP;
	}
}

static enum td_instruction_flow flow_of(const ZydisDecodedInstruction *zydis)
{
	bool is_direct = zydis->raw.imm[0].is_relative;
	if (zydis->meta.branch_type == ZYDIS_BRANCH_TYPE_FAR &&
	    zydis->mnemonic != ZYDIS_MNEMONIC_SYSCALL)
		return TD_FLOW_FAR;
	switch (zydis->mnemonic) {
	case ZYDIS_MNEMONIC_JMP:
		return is_direct ? TD_FLOW_JUMP : TD_FLOW_INDIRECT_JUMP;
	case ZYDIS_MNEMONIC_CALL:
		return is_direct ? TD_FLOW_CALL : TD_FLOW_INDIRECT_CALL;
	case ZYDIS_MNEMONIC_RET:
		return TD_FLOW_RETURN;
	case ZYDIS_MNEMONIC_SYSCALL:
		return TD_FLOW_SYSCALL;
	case ZYDIS_MNEMONIC_INT:
	case ZYDIS_MNEMONIC_INT1:
	case ZYDIS_MNEMONIC_INT3:
		return TD_FLOW_INTERRUPT;
	case ZYDIS_MNEMONIC_IRET:
	case ZYDIS_MNEMONIC_IRETD:
	case ZYDIS_MNEMONIC_IRETQ:
	case ZYDIS_MNEMONIC_SYSENTER:
		return TD_FLOW_FAR;
	case ZYDIS_MNEMONIC_XBEGIN:
		return TD_FLOW_PLAIN;
	default:
		return is_direct ? TD_FLOW_CONDITIONAL : TD_FLOW_PLAIN;
	}
}

static bool uses_gs(const ZydisDecodedInstruction *zydis)
{
	enum { MOV_TO_SEGMENT = 0x8e, POP_GS = 0xa9, GS = 5 };
	return zydis->attributes & ZYDIS_ATTRIB_HAS_SEGMENT_GS ||
	       zydis->mnemonic == ZYDIS_MNEMONIC_RDGSBASE ||
	       zydis->mnemonic == ZYDIS_MNEMONIC_WRGSBASE ||
	       zydis->mnemonic == ZYDIS_MNEMONIC_LGS ||
	       (zydis->mnemonic == ZYDIS_MNEMONIC_POP && zydis->opcode == POP_GS) ||
	       (zydis->mnemonic == ZYDIS_MNEMONIC_MOV && zydis->opcode == MOV_TO_SEGMENT &&
		zydis->raw.modrm.reg == GS);
}

static bool is_odd(const struct td_guest_instruction *instruction)
{
	const ZydisDecodedInstruction *zydis = &instruction->zydis;
	if (instruction->flow == TD_FLOW_PLAIN)
		return uses_gs(zydis) || zydis->mnemonic == ZYDIS_MNEMONIC_XBEGIN;
	// AMD's branches of 16 bits, and a return that also drops arguments.
	bool is_narrow = zydis->attributes & ZYDIS_ATTRIB_HAS_OPERANDSIZE && !zydis->raw.rex.W;
	return instruction->flow == TD_FLOW_FAR || uses_gs(zydis) || is_narrow ||
	       (instruction->flow == TD_FLOW_RETURN && zydis->raw.imm[0].size);
}

static void place(struct td_guest_instruction *instruction, const uint8_t *bytes, uint64_t address)
{
	const ZydisDecodedInstruction *zydis = &instruction->zydis;
	instruction->address = address;
	instruction->bytes = bytes;
	uint64_t next = td_next_address(instruction), target = 0;
	if (zydis->raw.imm[0].is_relative)
		target = next + zydis->raw.imm[0].value.u;
	else if (instruction->is_relative)
		target = next + (uint64_t)zydis->raw.disp.value;
	if (instruction->is_relative && zydis->address_width == 32)
		target &= UINT32_MAX;
	instruction->target = target;
}

static bool decode(const uint8_t *bytes, size_t size, uint64_t address, bool asks_for_writes,
		   struct td_guest_instruction *ret)
{
	const ZydisDecodedInstruction *zydis = &ret->zydis;
	ZydisDecoderContext context;
	if (!ZYAN_SUCCESS(decode_instruction(&decoder, &context, bytes, size, &ret->zydis)))
		return false;
	ret->flow = flow_of(zydis);
	ret->is_odd = is_odd(ret);
	ret->may_write_code = ret->may_share = false;
	ret->registers = 0;
	ret->is_relative = zydis->attributes & ZYDIS_ATTRIB_HAS_MODRM && !zydis->raw.modrm.mod &&
			   zydis->raw.modrm.rm == TD_RBP && zydis->raw.disp.size;
	place(ret, bytes, address);
	if (asks_for_writes || ret->is_relative || may_use_r10_or_r11(zydis))
		read_operands(&context, ret);
	return true;
}

bool td_decode_instruction(const uint8_t *bytes, size_t size, uint64_t address,
			   bool asks_for_writes, struct td_guest_instruction *ret)
{
	if (asks_for_writes)
		return decode(bytes, size, address, true, ret);
	if (td_shapes_find(bytes, size, ret))
		place(ret, bytes, address);
	else if (decode(bytes, size, address, false, ret))
		td_shapes_add(ret);
	else
		return false;
	return true;
}

bool td_decode_at(uint64_t address, struct td_guest_instruction *ret)
{
	uint8_t bytes[ZYDIS_MAX_INSTRUCTION_LENGTH];
	size_t size = 0;
	while (size < sizeof(bytes) && td_peek(bytes + size, address + size, 1))
		size++;
	struct td_decoder_session session;
	td_decoder_enter(&session);
	bool is_decoded = size && decode(bytes, size, address, false, ret);
	td_decoder_leave(&session);
	ret->bytes = NULL;
	return is_decoded;
}
