#include "collector/translator/runtime/code/emit.h"

#include "collector/software/packets.h"

#define REX 0x40U
#define REX_W 8U
#define JUMP 0xe9
// The processor fetches no less than this at once, so it sees all of a store within, or none.
#define FETCH_BYTES 16

void td_emit_on_thread(struct td_arena *code, bool is_wide, unsigned opcode, unsigned reg,
		       unsigned offset)
{
	td_emit(code, "\x65");
	if (is_wide || reg >= 8)
		td_emit_number(code, REX | (is_wide ? REX_W : 0) | (reg >> 3) << 2, 1);
	if (opcode >> 8)
		td_emit_number(code, opcode >> 8, 1);
	td_emit_number(code, opcode, 1);
	// With neither base nor index.
	td_emit_number(code, 0x2504 | (reg & 7) << 3, 2);
	td_emit_number(code, offset, 4);
}

void td_emit_load(struct td_arena *code, enum td_guest_register reg, unsigned offset)
{
	td_emit_on_thread(code, true, 0x8b, reg, offset);
}

void td_emit_store(struct td_arena *code, enum td_guest_register reg, unsigned offset)
{
	td_emit_on_thread(code, true, 0x89, reg, offset);
}

void td_emit_store_byte(struct td_arena *code, unsigned offset, unsigned value)
{
	td_emit_on_thread(code, false, 0xc6, 0, offset);
	td_emit_number(code, value, 1);
}

void td_emit_constant(struct td_arena *code, enum td_guest_register reg, uint64_t value)
{
	bool is_wide = value > UINT32_MAX;
	if (is_wide || reg >= 8)
		td_emit_number(code, REX | (is_wide ? REX_W : 0) | reg >> 3, 1);
	td_emit_number(code, 0xb8 | (reg & 7), 1);
	td_emit_number(code, value, is_wide ? 8 : 4);
}

void td_emit_distance(struct td_arena *code, uint32_t target)
{
	td_emit_number(code, target - (td_here(code) + 4), 4);
}

void td_emit_jump(struct td_arena *code, uint32_t target)
{
	td_emit_number(code, JUMP, 1);
	td_emit_distance(code, target);
}

uint8_t *td_emit_short_jump(struct td_arena *code, uint8_t opcode)
{
	td_emit_number(code, opcode, 2);
	return code->at;
}

void td_land(const struct td_arena *code, uint8_t *jump)
{
	jump[-1] = (uint8_t)(code->at - jump);
}

uint32_t td_emit_site(struct td_arena *code, unsigned condition, uint32_t target)
{
	// A segment prefix does nothing here, and costs less than a nop.
	while ((td_here(code) + 2) % FETCH_BYTES > FETCH_BYTES - 4)
		td_emit(code, "\x2e");
	if (condition == TD_ALWAYS)
		td_emit(code, "\x41\xe9"); // see td_patch_site()
	else
		td_emit_number(code, 0x800f | condition << 8, 2);
	uint32_t site = td_here(code);
	td_emit_distance(code, target);
	return site;
}

void td_patch_site(uint32_t site, uint32_t target, bool is_unconditional)
{
	// One byte turns a jump to the next instruction into `mov $n, %r10d`, which does no harm.
	enum { MOVE_TO_R10 = 0xba };
	volatile uint8_t *opcode = td_pointer(site - 1);
	if (is_unconditional && target == site + 4) {
		*opcode = MOVE_TO_R10;
		return;
	}
	*(volatile uint32_t *)td_pointer(site) = target - (site + 4);
	if (is_unconditional)
		*opcode = JUMP;
}

void td_emit_swap(struct td_arena *code, unsigned from, unsigned to)
{
	unsigned entering = to & ~from, leaving = from & ~to;
	if (entering & 1U << TD_R10)
		td_emit_load(code, TD_R10, TD_AT_REGISTER(TD_R10));
	if (leaving & 1U << TD_R10)
		td_emit_store(code, TD_R10, TD_AT_REGISTER(TD_R10));
	if (entering & 1U << TD_R11) {
		td_emit_store(code, TD_R11, TD_AT_CURSOR);
		td_emit_load(code, TD_R11, TD_AT_REGISTER(TD_R11));
	}
	if (leaving & 1U << TD_R11) {
		td_emit_store(code, TD_R11, TD_AT_REGISTER(TD_R11));
		td_emit_load(code, TD_R11, TD_AT_CURSOR);
	}
}

void td_emit_branches(struct td_arena *code, unsigned branches)
{
	struct td_encoded packet = td_encode_tnt(branches);
	if (!packet.size)
		return;
	td_emit(code, "\x41\xc6\x03"); // movb $packet, (%r11)
	td_emit_number(code, packet.bytes, 1);
	td_emit(code, "\x4d\x8d\x5b\x01"); // lea 1(%r11), %r11
}
