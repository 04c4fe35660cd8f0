// What a block, a stride or a phrase means to a scout, worked out once.
#pragma once

#include "trace/compare/hops/polynomial.h"
#include "trace/compare/parts.h"

// Of the blocks of a transfer.
struct td_diff_step {
	uint64_t address;
	uint32_t function;
	uint16_t size;
	uint8_t exit;
	bool is_compared : 1; // some of its function is
	bool is_entry : 1, has_role : 1;
	bool ends_leg : 1; // it returns from a function that is compared itself
};

// Of a block or a stride.
struct td_diff_span {
	uint64_t factor, tokens; // what it does to the hash of the compared instructions
	uint32_t first, last;	 // blocks
	uint32_t function;	 // of the first
	uint32_t stays_in;	 // a successor in this function is no transfer
	uint32_t inner_from, inner_to;
	uint16_t instructions, inner_offset;
	uint8_t inner_count; // 1 if it has a transfer within
	uint8_t blocks;	     // 0 until it is known
};

// A transfer within a phrase. For a nest, `from` is TD_NO_BLOCK and `to` is its number; the rest is
// of its last return.
struct td_phrase_transfer {
	uint64_t factor, tokens; // of the phrase up to it
	uint32_t offset, from, to;
};

struct td_phrase_span {
	uint64_t factor, tokens;
	uint32_t instructions;
	uint32_t first_transfer;
	uint16_t transfer_count;
	uint16_t returns; // that end a leg
	bool is_known;
};

// Plain calls from compared code, which all return. Either the last return ends a leg, or none
// does.
struct td_diff_nest {
	// The hash of the depths is multiplied by `factor`. It gains `depths`, and `weight` times
	// the td_crossing() at which the nest began.
	uint64_t factor, depths, weight;
	uint32_t length, compared; // instructions from its first call to its last return
	uint32_t last_length;	   // and from its last outermost call
	uint32_t returns;
	uint32_t block; // that it returns to
};

// Stands for a return to the compared code, after so many instructions of that. `lowest` is the
// least depth since it was left. A sum of these is that of the sums.
static inline uint64_t td_crossing(uint64_t compared, uint64_t depth, uint64_t lowest)
{
	return (compared << 24) + (depth << 12) + lowest;
}

// Set `parts`, and leave the rest zero.
struct td_diff_spans {
	struct td_diff_parts *parts;
	TD_VEC(struct td_diff_step) steps; // by block
	TD_VEC(struct td_diff_span) of_blocks, of_strides;
	TD_VEC(struct td_phrase_span) of_phrases;
	TD_VEC(struct td_phrase_transfer) transfers;
	TD_VEC(struct td_diff_nest) nests;
	uint32_t stride_generation, phrase_generation;
};

void td_diff_spans_deinit(struct td_diff_spans *spans);

// Gives all that was decoded so far a place.
TD_MUST_USE struct td_error *td_diff_spans_cover(struct td_diff_spans *spans);

// Each fills in the item of that number, and those of its strides and blocks.
TD_MUST_USE struct td_error *td_diff_spans_learn_block(struct td_diff_spans *spans,
						       uint32_t number);
TD_MUST_USE struct td_error *td_diff_spans_learn_stride(struct td_diff_spans *spans,
							uint32_t number);
TD_MUST_USE struct td_error *td_diff_spans_learn_phrase(struct td_diff_spans *spans,
							uint32_t number);
