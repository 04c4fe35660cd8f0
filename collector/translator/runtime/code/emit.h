// The few instructions that the translator inserts. None of them changes the flags unless it says
// so.
#pragma once

#include "collector/translator/runtime/code/cache.h"

// A string of bytes.
#define td_emit(code, literal) td_emit_bytes(code, literal, sizeof(literal) - 1)

static inline uint32_t td_here(const struct td_arena *code)
{
	return (uint32_t)(uintptr_t)code->at;
}

static inline void td_emit_bytes(struct td_arena *code, const void *bytes, size_t size)
{
	// For so few, this is quicker than a string instruction. The last two words may overlap.
	const uint8_t *from = bytes;
	uint8_t *to = code->at;
	code->at += size;
	if (size >= 4) {
		for (size_t i = 0; i + 4 < size; i += 4)
			td_copy_bytes(to + i, from + i, 4);
		td_copy_bytes(to + size - 4, from + size - 4, 4);
	} else if (size) {
		to[0] = from[0];
		to[size / 2] = from[size / 2];
		to[size - 1] = from[size - 1];
	}
}

// Little-endian. It stores all of `value`, for what lies beyond is not code yet.
static inline void td_emit_number(struct td_arena *code, uint64_t value, size_t size)
{
	uint8_t *to = code->at;
	td_copy_bytes(to, &value, sizeof(value));
	code->at = to + size;
}

// An instruction between a register, or an extension of its opcode, and the thread's state.
void td_emit_on_thread(struct td_arena *code, bool is_wide, unsigned opcode, unsigned reg,
		       unsigned offset);
void td_emit_load(struct td_arena *code, enum td_guest_register reg, unsigned offset);
void td_emit_store(struct td_arena *code, enum td_guest_register reg, unsigned offset);
void td_emit_store_byte(struct td_arena *code, unsigned offset, unsigned value);
void td_emit_constant(struct td_arena *code, enum td_guest_register reg, uint64_t value);
// The displacement that ends a jump or a call.
void td_emit_distance(struct td_arena *code, uint32_t target);
void td_emit_jump(struct td_arena *code, uint32_t target);

// A jump of one byte's distance whose target is not known yet, and then the fixing of it to here.
uint8_t *td_emit_short_jump(struct td_arena *code, uint8_t opcode);
void td_land(const struct td_arena *code, uint8_t *jump);

// A jump that can be changed while other threads run it. `condition` is a jcc's, or TD_ALWAYS.
#define TD_ALWAYS 16
uint32_t td_emit_site(struct td_arena *code, unsigned condition, uint32_t target);
void td_patch_site(uint32_t site, uint32_t target, bool is_unconditional);

// From one set of `loaded` registers to another.
void td_emit_swap(struct td_arena *code, unsigned from, unsigned to);
// A TNT packet, if there are branches under the stop bit.
void td_emit_branches(struct td_arena *code, unsigned branches);
