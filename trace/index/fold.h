// The first fold over the blocks, done in parallel: it counts how often each one ran, and picks out
// the transfers, which are all that the stack needs. What a stride or a phrase adds to either is
// worked out once.
#pragma once

#include "trace/index/stack/nests.h"
#include "trace/pt/decoder.h"

struct td_hits {
	uint32_t block;
	uint64_t count;
};

// Two TD_VECs.
struct td_hit_list {
	struct td_hits *items;
	size_t count, capacity;
};
struct td_transfers {
	struct td_transfer *items;
	size_t count, capacity;
};

// Set the first two members, and leave the rest zero.
struct td_fold {
	struct td_decoder *decoder;
	struct td_nests *nests;
	uint32_t generation;			   // of the strides that have counters
	TD_VEC(struct td_stride_counter) counters; // by stride
	TD_VEC(uint32_t) met;			   // strides, in the order of their first run
	TD_VEC(uint64_t) sums;			   // by block; all 0 between calls
	// The same for phrases.
	uint32_t phrase_generation;
	TD_VEC(struct td_phrase_counter) phrase_counters;
	TD_VEC(uint32_t) met_phrases;
	struct td_transfers phrase_transfers;
};

// A place in a flow of strides.
struct td_fold_cursor {
	struct td_flow *flow;
	size_t stride, repeat; // the next ones
};

void td_fold_deinit(struct td_fold *fold);

// Blocks with no pause between them.
struct td_run {
	uint32_t transfer_count; // the first stands for the first block
	uint32_t instructions;
	uint32_t last_block;
};

// At most this many blocks fit a run.
#define TD_MAX_RUN_BLOCKS 32768

// Takes `count` blocks, and moves the cursor on. A stride that reaches further is replaced with its
// rest.
TD_MUST_USE struct td_error *td_fold_run(struct td_fold *fold, struct td_fold_cursor *cursor,
					 uint32_t count, struct td_transfers *transfers,
					 struct td_run *ret);

// Fills an empty list with the blocks since the last call, in the order of their first run. Only
// right after it may the decoder be trimmed.
TD_MUST_USE struct td_error *td_fold_take_hits(struct td_fold *fold, struct td_hit_list *hits);
