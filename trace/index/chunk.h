// A chunk: some consecutive segments of one track. It is the unit of parallel work.
#pragma once

#include "trace/index/piece.h"
#include "trace/index/stack.h"
#include "trace/pt/decoder.h"

// Blocks with no pause between them, reduced to what the stack needs, and the pause after them.
struct td_leg {
	uint32_t transfer_count, instructions;
	uint32_t last_block; // TD_NO_BLOCK if it has none
	enum td_pause pause;
	uint64_t pause_address;
};

struct td_hits {
	uint32_t block, count;
};

// A piece that does not yet have its place in a thread.
struct td_cutting {
	struct td_piece piece;
	uint64_t tid;
	uint64_t order;				// pieces of different CPUs are merged by this
	size_t leg_from, leg_to, transfer_from; // in its chunk
};

struct td_chunk {
	uint32_t track;
	uint64_t begin, end;		  // offsets of PSBs, or the end of the track
	uint64_t first_order, last_order; // the bounds of its cuttings' order
	TD_VEC(struct td_cutting) cuttings;
	TD_VEC(struct td_leg) legs;
	TD_VEC(struct td_transfer) transfers;
	TD_VEC(struct td_hits) hits; // of each block that ran, in the order of its first run
	uint32_t zone;		     // set when it is joined
};

void td_chunk_free(struct td_chunk *chunk);

// What was lost, in any order.
struct td_tally {
	uint64_t errors[TD_CAUSE_COUNT];
	uint64_t ownerless_errors, unattributed_bytes;
	uint64_t lowest_unmapped; // an address, or 0
};

void td_tally_add(struct td_tally *sum, const struct td_tally *part);

// What the loop over a flow needs of a block, packed tightly.
struct td_block_counter {
	uint32_t hits; // in this chunk; while 0, the rest is unset
	uint32_t instructions;
	uint32_t function;
	uint32_t quiet_function; // a successor in this function is no transfer
};

// What one thread of the indexer keeps from chunk to chunk.
struct td_cutter {
	struct td_source *source;
	struct td_decoder *decoder;
	struct td_flow flow;
	TD_VEC(struct td_block_counter) counters;
	struct td_tally tally;
};

// Call td_cutter_deinit() even after a failure.
TD_MUST_USE struct td_error *td_cutter_init(struct td_cutter *cutter, struct td_source *source);
void td_cutter_deinit(struct td_cutter *cutter);

// Decodes the chunk, and fills in the rest of it.
TD_MUST_USE struct td_error *td_cutter_cut(struct td_cutter *cutter, struct td_chunk *chunk);
