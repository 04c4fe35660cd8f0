#include "trace/pt/old_code.h"

#include <intel-pt.h>
#include <string.h>

#define IDLE_PREFIX 0x2e
#define EVEX 0x62
#define REX2 0xd5
#define REX2_MAP_1 0x80
#define REX2_W 0x08
#define JMPABS_BYTES 11

size_t td_count_prefixes(const uint8_t *code, size_t size, unsigned bits)
{
	static const bool is_legacy[256] = {
		[0x26] = true, [0x2e] = true, [0x36] = true, [0x3e] = true,
		[0x64] = true, [0x65] = true, [0x66] = true, [0x67] = true,
		[0xf0] = true, [0xf2] = true, [0xf3] = true,
	};
	size_t at = 0;
	while (at + 1 < size && (is_legacy[code[at]] || (bits == 64 && code[at] >> 4 == 4)))
		at++;
	return at;
}

// `room` bytes can be read at `code`, and at least three.
static void replace_rex2(uint8_t *code, size_t room)
{
	uint8_t payload = code[1], rex = 0x40 | (payload & 0x0f);
	if (!(payload & (REX2_MAP_1 | REX2_W)) && code[2] == 0xa1) {
		// JMPABS has a TIP, so it becomes jmp *%rax.
		if (room >= JMPABS_BYTES)
			memcpy(memset(code, IDLE_PREFIX, JMPABS_BYTES) + JMPABS_BYTES - 2,
			       (uint8_t[]){ 0xff, 0xe0 }, 2);
		return;
	}
	code[0] = payload & REX2_MAP_1 ? rex : IDLE_PREFIX;
	code[1] = payload & REX2_MAP_1 ? 0x0f : rex;
}

// APX's forms of the legacy instructions. All have a ModRM byte, and none branches.
static void replace_evex_map_4(uint8_t *code)
{
	static const uint8_t as_in_legacy[] = {
		0x69, 0x6b, 0x80, 0x81, 0x83, 0xc0, 0xc1, 0xf6, 0xf7
	};
	uint8_t payload = code[2], opcode = code[4];
	code[0] = code[1] = IDLE_PREFIX;
	code[2] = (payload & 3) == 1 ? 0x66 : IDLE_PREFIX;
	code[3] = payload & 0x80 ? 0x48 : 0x40;
	// Of the rest, only SHLD and SHRD have an immediate. Either kind becomes an ADD.
	if (!memchr(as_in_legacy, opcode, sizeof(as_in_legacy)))
		code[4] = opcode == 0x24 || opcode == 0x2c ? 0x80 : 0x01;
}

// ERETU, ERETS and UIRET. Without their prefix, the same opcodes are no branches.
static bool is_new_far_return(const uint8_t *code, size_t prefixes)
{
	const uint8_t *opcode = code + prefixes;
	if (opcode[0] != 0x0f || opcode[1] != 0x01)
		return false;
	bool has_f3 = memchr(code, 0xf3, prefixes);
	return opcode[2] == 0xca ? has_f3 || memchr(code, 0xf2, prefixes) :
				   opcode[2] == 0xec && has_f3;
}

int td_old_code_read(const struct td_region *region, uint64_t address, unsigned bits,
		     uint8_t *buffer, size_t size)
{
	size = td_region_read(region, address, buffer, size);
	if (!size)
		return -pte_nomap;
	const uint8_t *code = region->bytes + (address - region->start);
	size_t prefixes = td_count_prefixes(code, size, bits);
	if (bits != 64 || size - prefixes < 3)
		return (int)size;
	if (code[prefixes] == REX2)
		replace_rex2(buffer + prefixes, size - prefixes);
	else if (code[prefixes] == EVEX && (code[prefixes + 1] & 7) == 4 && size - prefixes > 4)
		replace_evex_map_4(buffer + prefixes);
	else if (is_new_far_return(code, prefixes))
		memcpy(buffer + prefixes, (uint8_t[]){ IDLE_PREFIX, 0x48, 0xcf }, 3); // IRETQ
	return (int)size;
}
