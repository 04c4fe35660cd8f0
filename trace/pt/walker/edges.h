// An edge: the stride that runs from one address, given one packet's worth of TNT bits. Programs
// take the same few ways again and again, so a cache of edges turns most packets into one look-up.
#pragma once

#include "trace/pt/decoder.h"

// Up to six bits, the first one highest, lie under a stop bit. So this is none.
#define TD_NO_TNT 1U
// Added to the bits: a TIP comes next, so the edge may go on when they are used up.
#define TD_THEN_TIP 0x80U

enum td_edge_end {
	TD_EDGE_DIRECT, // the flow goes on at `next`
	TD_EDGE_TIP,
	TD_EDGE_RETURN, // a compressed one
	TD_EDGE_STUCK,	// the bits do not fit the code, or there is no code
};

struct td_edge {
	uint64_t address;
	uint32_t key; // the decoder's context and the bits
	uint32_t stride;
	uint64_t next;
	int32_t resume; // from `address`
	uint8_t count;	// of blocks
	uint8_t end;	// enum td_edge_end
	uint8_t left;	// the bits that it does not use
	uint8_t calls;	// 1 if it pushes `resume` on the return stack, else 0
};

// A key holds a context below this.
#define TD_EDGE_CONTEXTS (1U << 24)

static inline uint32_t td_edge_key(uint32_t context, unsigned tnt)
{
	return context << 8 | tnt;
}

// One edge's end is the next one's address, so every cycle spent here is waited for.
static inline struct td_edge *td_edge_slot(struct td_edge *slots, uint32_t mask, uint64_t address,
					   uint32_t key)
{
	return &slots[((uint32_t)address ^ key ^ key << 7) & mask];
}

// Makes the cache, or a larger one if the program has outgrown it.
TD_MUST_USE struct td_error *td_edges_prepare(struct td_edges *edges);
// Leaves it empty.
void td_edges_deinit(struct td_edges *edges);

void td_edges_forget(struct td_edges *edges, uint64_t address, uint32_t key);

// Puts the edge that starts at `address`, in the decoder's image, into its slot.
TD_MUST_USE struct td_error *td_edges_fill(struct td_decoder *decoder, uint64_t address,
					   unsigned bits, uint32_t key);
