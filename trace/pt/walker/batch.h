// A batch: some TNT and TIP packets, taken apart. Their bits lie in one row, whatever packets held
// them. So the loop that follows them parses nothing.
#pragma once

#include "trace/pt/packet.h"

#define TD_BATCH_BYTES 2048
// How many bits the walker sees at once.
#define TD_WINDOW_BITS 4
// A window is a multiple of this, so that it can be added to an address as it is.
#define TD_WINDOW_UNIT 16U

struct td_tip {
	int32_t position; // how many bits come before its packet
	union {
		uint32_t offset; // of its packet, from the batch's start
		uint32_t node;	 // what the walker replaces that with
	};
};

// All zeroes is an empty one.
struct td_batch {
	int32_t bit_count;
	uint32_t tip_count;
	// Each array has room to be written past its end, a vector at a time.
	struct td_tip tips[TD_BATCH_BYTES / 3 + 32];
	// A bit, plus twice the number of bits from it to the end of its packet.
	uint8_t bits[TD_BATCH_BYTES * 6 + 256];
	// The TD_WINDOW_BITS from each position on, the first one highest.
	uint8_t windows[TD_BATCH_BYTES * 6 + 256];
	// What each header adds to `bits`, `bit_count` and `tip_count`.
	struct {
		uint64_t bits[256];
		size_t bit_count[256], tip_count[256];
	} by_header;
};

// Reads up to `size` bytes, which is at most half of TD_BATCH_BYTES, and returns where they end. It
// stops before any packet but TNT and a TIP with an address. It reads more rather than part a
// deferred TIP from its bits.
const uint8_t *td_batch_read(struct td_batch *batch, const uint8_t *start, const uint8_t *end,
			     size_t size);

static inline bool td_batch_bit(const struct td_batch *batch, int32_t position)
{
	return batch->bits[position] & 1;
}

// Whether an indirect branch before the bit at `position` can own the TIP. A processor may defer
// it until the TNT packet with that bit is full.
static inline bool td_batch_is_due(const struct td_batch *batch, const struct td_tip *tip,
				   int32_t position)
{
	return position == tip->position ||
	       (position < tip->position && position + batch->bits[position] / 2 == tip->position);
}
