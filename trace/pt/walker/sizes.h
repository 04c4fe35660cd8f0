// Where a packet begins depends on all those before it. So every byte of a stretch is first
// measured as if one began there, a vector at a time, and one look-up then leads to the next
// packet.
#pragma once

#include "base/error.h"
#include "trace/pt/packet.h"

#define TD_STRETCH_BYTES 256
// The compiler turns a loop of so many bytes into a few vector instructions.
#define TD_VECTOR_BYTES 32

// For what is compiled twice: with AVX2, and without.
#define TD_VECTOR_CODE static inline __attribute__((always_inline))

static inline uint8_t td_mask(bool condition)
{
	return (uint8_t)-condition;
}

// The size of a short TNT or a common TIP. 0 for any other header.
static inline uint8_t td_branch_size(uint8_t header)
{
	return (td_mask((header & 1) == 0) & td_mask(header & 0xfc) & 1) |
	       (td_mask(header == 0x2d) & 3) | (td_mask(header == 0x4d) & 5) |
	       ((td_mask(header == 0x6d) | td_mask(header == 0x8d)) & 7);
}

// How much of `wanted` bytes can be measured without reading past `end`.
static inline ptrdiff_t td_stretch_size(const uint8_t *at, const uint8_t *end, ptrdiff_t wanted)
{
	ptrdiff_t safe = TD_MIN(end - at - TD_VECTOR_BYTES, wanted);
	return TD_MIN(safe, TD_STRETCH_BYTES);
}

static inline bool td_packet_is_branch(const uint8_t *at, enum td_packet_type type)
{
	return type == TD_PACKET_TNT || (type == TD_PACKET_TIP && td_packet_has_ip(at));
}
