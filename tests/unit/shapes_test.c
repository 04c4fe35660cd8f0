// What the run-time recalls of an instruction by its shape must be what Zydis makes of it.
#include "collector/translator/runtime/code/shapes.h"

#include <Zydis/Decoder.h>

#include "tests/sim/chance.h"
#include "tests/unit/kit/check.h"

static void make_up(uint64_t *seed, uint8_t *bytes, size_t size)
{
	// Prefixes, escapes, and the first bytes of other encodings.
	static const uint8_t common[] = { 0x0f, 0x38, 0x3a, 0x41, 0x48, 0x62, 0x66,
					  0x67, 0x8f, 0xc4, 0xc5, 0xf0, 0xf2, 0xf3 };
	for (size_t i = 0; i < size; i++)
		bytes[i] = random_below(seed, 3) ? (uint8_t)random_below(seed, 256) :
						   common[random_below(seed, sizeof(common))];
}

static void check_equal(const ZydisDecodedInstruction *found, const ZydisDecodedInstruction *real)
{
	assert_int_equal(found->length, real->length);
	assert_int_equal(found->mnemonic, real->mnemonic);
	assert_int_equal(found->opcode, real->opcode);
	assert_int_equal(found->raw.imm[0].size, real->raw.imm[0].size);
	assert_int_equal(found->raw.imm[0].is_relative, real->raw.imm[0].is_relative);
	assert_int_equal(found->raw.imm[0].value.u, real->raw.imm[0].value.u);
}

static void random_bytes_are_recalled_as_they_decode(void **state)
{
	(void)state;
	ZydisDecoder decoder;
	ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
	unsigned recalled = 0;
	uint8_t bytes[ZYDIS_MAX_INSTRUCTION_LENGTH] = { 0 };
	for (uint64_t round = 0, seed = 1; round < 500000; round++) {
		// Each is like the one before up to some place, and may be cut short.
		size_t kept = random_below(&seed, 6), size = 1 + random_below(&seed, sizeof(bytes));
		make_up(&seed, bytes + kept, sizeof(bytes) - kept);
		struct td_guest_instruction found, real = { .bytes = bytes };
		bool is_valid = ZYAN_SUCCESS(
			ZydisDecoderDecodeInstruction(&decoder, NULL, bytes, size, &real.zydis));
		if (td_shapes_find(bytes, size, &found)) {
			assert_true(is_valid);
			check_equal(&found.zydis, &real.zydis);
			recalled++;
		} else if (is_valid) {
			td_shapes_add(&real);
		}
	}
	assert_true(recalled > 100000);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(random_bytes_are_recalled_as_they_decode),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
