// An instruction is copied as it is, unless its operand is relative to %rip. Then a register takes
// the address, and only the bytes that name the operand change.
#include "collector/translator/runtime/code/builder.h"

#define REX 0x40U
#define REX_W 8U
#define REX_B 1U
#define REX_X_AND_B 3U
#define VEX_NOT_B 0x20U
#define MODRM_REG 0x38U
// A displacement from anywhere in the hot arena reaches all below this.
#define REACHABLE ((uint64_t)TD_HOT_START + INT32_MAX)

static struct td_arena *const hot = &td_cache.hot;

static bool has_rex(const ZydisDecodedInstruction *zydis)
{
	return zydis->encoding <= ZYDIS_INSTRUCTION_ENCODING_3DNOW &&
	       zydis->attributes & ZYDIS_ATTRIB_HAS_REX;
}

static void copy_with_new_distance(const struct td_guest_instruction *instruction)
{
	uint8_t *start = hot->at;
	td_emit_bytes(hot, instruction->bytes, instruction->zydis.length);
	*(uint32_t *)(start + instruction->zydis.raw.disp.offset) =
		(uint32_t)instruction->target - td_here(hot);
}

// From the ModRM byte on, with `base` in place of the displacement.
static void copy_operands(const struct td_guest_instruction *instruction,
			  enum td_guest_register base)
{
	const ZydisDecodedInstruction *zydis = &instruction->zydis;
	size_t rest = zydis->raw.disp.offset + 4U;
	td_emit_number(hot, (instruction->bytes[zydis->raw.modrm.offset] & MODRM_REG) | (base & 7),
		       1);
	td_emit_bytes(hot, instruction->bytes + rest, zydis->length - rest);
}

// It takes a REX prefix, with which %ah to %bh cannot be named.
static bool can_use_r10(const struct td_builder *builder,
			const struct td_guest_instruction *instruction)
{
	const ZydisDecodedInstruction *zydis = &instruction->zydis;
	return zydis->encoding == ZYDIS_INSTRUCTION_ENCODING_LEGACY && !builder->sequence &&
	       !(instruction->registers & 1U << TD_R10) &&
	       (has_rex(zydis) || zydis->operand_width != 8 || zydis->raw.modrm.reg < 4);
}

static void copy_by_r10(struct td_builder *builder, const struct td_guest_instruction *instruction)
{
	const ZydisDecodedInstruction *zydis = &instruction->zydis;
	td_builder_load(builder, builder->loaded & ~(1U << TD_R10));
	td_emit_constant(hot, TD_R10, instruction->target);
	td_builder_point(builder, instruction->address, TD_NO_REGISTER);
	size_t prefixes = zydis->raw.prefix_count;
	td_emit_bytes(hot, instruction->bytes, prefixes);
	if (has_rex(zydis))
		hot->at[-1] |= REX_B;
	else
		td_emit_number(hot, REX | REX_B, 1);
	td_emit_bytes(hot, instruction->bytes + prefixes, zydis->raw.modrm.offset - prefixes);
	copy_operands(instruction, TD_R10);
}

// The bit that would make a base register one of the upper eight.
static void clear_base_extension(const ZydisDecodedInstruction *zydis, uint8_t *copy)
{
	enum { TWO_BYTE_VEX = 0xc5 };
	uint8_t *escape = copy + zydis->raw.prefix_count;
	if (has_rex(zydis))
		escape[-1] &= (uint8_t)~REX_B;
	else if (zydis->encoding == ZYDIS_INSTRUCTION_ENCODING_XOP)
		copy[zydis->raw.xop.offset + 1] |= VEX_NOT_B;
	else if (zydis->encoding == ZYDIS_INSTRUCTION_ENCODING_EVEX)
		copy[zydis->raw.evex.offset + 1] |= VEX_NOT_B;
	else if (zydis->encoding == ZYDIS_INSTRUCTION_ENCODING_VEX &&
		 copy[zydis->raw.vex.offset] != TWO_BYTE_VEX)
		copy[zydis->raw.vex.offset + 1] |= VEX_NOT_B;
}

static void copy_by_borrowing(struct td_builder *builder,
			      const struct td_guest_instruction *instruction)
{
	// %rsp and %rbp are encoded otherwise. No instruction uses all of the other six.
	unsigned unusable = instruction->registers | 1U << TD_RSP | 1U << TD_RBP;
	enum td_guest_register base = (enum td_guest_register)__builtin_ctz(~unusable);
	td_emit_store(hot, base, TD_AT_SPILL);
	if (builder->sequence)
		td_emit_store_byte(hot, TD_AT_BORROWED, base);
	td_emit_constant(hot, base, instruction->target);
	td_builder_point(builder, instruction->address, base);
	uint8_t *copy = hot->at;
	td_emit_bytes(hot, instruction->bytes, instruction->zydis.raw.modrm.offset);
	clear_base_extension(&instruction->zydis, copy);
	copy_operands(instruction, base);
	builder->last_copy_end = td_here(hot);
	td_emit_load(hot, base, TD_AT_SPILL);
	if (builder->sequence)
		td_emit_store_byte(hot, TD_AT_BORROWED, TD_NO_REGISTER);
}

void td_builder_copy(struct td_builder *builder, const struct td_guest_instruction *instruction)
{
	const ZydisDecodedInstruction *zydis = &instruction->zydis;
	td_builder_load(builder, builder->loaded | (instruction->registers & TD_LOADED_BOTH));
	if (!instruction->is_relative) {
		td_builder_point(builder, instruction->address, TD_NO_REGISTER);
		td_emit_bytes(hot, instruction->bytes, zydis->length);
	} else if (instruction->target < REACHABLE) {
		td_builder_point(builder, instruction->address, TD_NO_REGISTER);
		copy_with_new_distance(instruction);
	} else if (zydis->mnemonic == ZYDIS_MNEMONIC_LEA && zydis->operand_width == 64) {
		td_builder_point(builder, instruction->address, TD_NO_REGISTER);
		td_emit_constant(hot, zydis->raw.rex.R << 3 | zydis->raw.modrm.reg,
				 instruction->target);
	} else if (can_use_r10(builder, instruction)) {
		copy_by_r10(builder, instruction);
	} else {
		copy_by_borrowing(builder, instruction);
		return;
	}
	builder->last_copy_end = td_here(hot);
}

// The branch, made into `mov OPERAND, %rcx`.
static void emit_load_operand(const struct td_guest_instruction *branch)
{
	const ZydisDecodedInstruction *zydis = &branch->zydis;
	if (zydis->attributes & ZYDIS_ATTRIB_HAS_SEGMENT_FS)
		td_emit(hot, "\x64");
	if (branch->is_relative) {
		td_emit(hot, "\x48\x8b\x09"); // mov (%rcx), %rcx
		return;
	}
	if (zydis->address_width == 32)
		td_emit(hot, "\x67");
	unsigned rex = has_rex(zydis) ? branch->bytes[zydis->raw.prefix_count - 1] : 0;
	size_t modrm = zydis->raw.modrm.offset;
	td_emit_number(hot, REX | REX_W | (rex & REX_X_AND_B), 1);
	td_emit(hot, "\x8b");
	td_emit_number(hot, (branch->bytes[modrm] & ~MODRM_REG) | TD_RCX << 3, 1);
	td_emit_bytes(hot, branch->bytes + modrm + 1, zydis->length - modrm - 1);
}

void td_builder_fetch_target(struct td_builder *builder, const struct td_guest_instruction *branch)
{
	td_builder_load(builder, builder->loaded | (branch->registers & TD_LOADED_BOTH));
	td_emit_store(hot, TD_RCX, TD_AT_SPILL);
	if (branch->is_relative)
		td_emit_constant(hot, TD_RCX, branch->target);
	td_builder_point(builder, branch->address, TD_RCX);
	emit_load_operand(branch);
	td_builder_load(builder, 0);
	td_emit(hot, "\x49\x89\xca"); // mov %rcx, %r10
	td_builder_point(builder, branch->address, TD_RCX);
}
