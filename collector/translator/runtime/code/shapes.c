#include "collector/translator/runtime/code/shapes.h"

#define MAX_SHAPE_BYTES 5
#define KEY_BITS 48
#define TABLE_BITS 12

// Of those that clash, the latest stays.
static struct shape {
	uint64_t key : KEY_BITS; // its bytes, under a stop bit
	uint64_t mnemonic : 16;
	uint16_t registers;
	uint8_t length, flow, opcode, immediate_bits;
	bool is_signed, is_distance; // the immediate
} table[1 << TABLE_BITS];

static struct shape *place_of(uint64_t key)
{
	return &table[key * UINT64_C(0x9e3779b97f4a7c15) >> (64 - TABLE_BITS)];
}

static uint64_t stop_bit(size_t length)
{
	return UINT64_C(1) << 8 * length;
}

static uint64_t read_number(const uint8_t *bytes, unsigned bits, bool is_signed)
{
	uint64_t value = 0, sign = is_signed && bits ? UINT64_C(1) << (bits - 1) : 0;
	for (unsigned i = 0; i < bits / 8; i++)
		value |= (uint64_t)bytes[i] << 8 * i;
	return (value ^ sign) - sign;
}

static void fill(const struct shape *shape, const uint8_t *bytes, struct td_guest_instruction *ret)
{
	ret->flow = (enum td_instruction_flow)shape->flow;
	ret->is_relative = ret->is_odd = ret->may_write_code = false;
	ret->registers = shape->registers;
	ret->zydis.mnemonic = (ZydisMnemonic)shape->mnemonic;
	ret->zydis.length = shape->length;
	ret->zydis.opcode = shape->opcode;
	uint8_t bits = shape->immediate_bits, offset = (uint8_t)(shape->length - bits / 8);
	ret->zydis.raw.imm[0] = (struct ZydisDecodedInstructionRawImm_){
		.is_signed = shape->is_signed,
		.is_relative = shape->is_distance,
		.value.u = read_number(bytes + offset, bits, shape->is_signed),
		.size = bits,
		.offset = offset,
	};
}

// No shape begins with another, so the first that fits is the one.
bool td_shapes_find(const uint8_t *bytes, size_t size, struct td_guest_instruction *ret)
{
	uint64_t prefix = 0;
	for (size_t length = 1; length <= TD_MIN(size, MAX_SHAPE_BYTES); length++) {
		prefix |= (uint64_t)bytes[length - 1] << 8 * (length - 1);
		uint64_t key = prefix | stop_bit(length);
		const struct shape *shape = place_of(key);
		if (shape->key == key && shape->length <= size) {
			fill(shape, bytes, ret);
			return true;
		}
	}
	return false;
}

static bool is_ordinary(const struct td_guest_instruction *instruction)
{
	return (instruction->flow <= TD_FLOW_CALL || instruction->flow == TD_FLOW_RETURN) &&
	       !instruction->is_odd && !instruction->is_relative &&
	       instruction->zydis.encoding == ZYDIS_INSTRUCTION_ENCODING_LEGACY &&
	       !instruction->zydis.raw.imm[1].size;
}

void td_shapes_add(const struct td_guest_instruction *instruction)
{
	const ZydisDecodedInstruction *zydis = &instruction->zydis;
	unsigned length = zydis->length - (zydis->raw.disp.size + zydis->raw.imm[0].size) / 8U;
	if (!is_ordinary(instruction) || length > MAX_SHAPE_BYTES)
		return;
	uint64_t key = read_number(instruction->bytes, 8 * length, false) | stop_bit(length);
	*place_of(key) = (struct shape){
		.key = key & ((UINT64_C(1) << KEY_BITS) - 1),
		.mnemonic = (uint16_t)zydis->mnemonic,
		.registers = (uint16_t)instruction->registers,
		.length = zydis->length,
		.flow = (uint8_t)instruction->flow,
		.opcode = zydis->opcode,
		.immediate_bits = zydis->raw.imm[0].size,
		.is_signed = zydis->raw.imm[0].is_signed,
		.is_distance = zydis->raw.imm[0].is_relative,
	};
}
