// Which blocks ran, how often, and in which zones. A zone is what one chunk ran: a search decodes
// only the pieces whose zone has a block that can match.
//
// In the index, a block goes by its position in the "blocks" array. A zone is a rising list of
// positions, each written as its distance from the one before, in LEB128.
#pragma once

#include "base/writer.h"
#include "trace/index/arrays.h"
#include "trace/index/chunk.h"

// Set the first two members, and leave the rest zero.
struct td_block_counts {
	struct td_index_db *db;
	struct td_blocks *blocks;
	TD_VEC(struct td_ran_block) ran;
	TD_VEC(uint32_t) positions; // by block number: its position in `ran` plus 1, or 0
	TD_VEC(uint64_t) present;   // scratch: a bit for each position
	struct td_writer list;
};

// Counts a chunk's blocks, and writes its zone.
TD_MUST_USE struct td_error *td_block_counts_add(struct td_block_counts *counts, uint32_t zone,
						 const struct td_hit_list *list);
TD_MUST_USE struct td_error *td_block_counts_write(struct td_block_counts *counts);
void td_block_counts_deinit(struct td_block_counts *counts);

// Sets `*is_wanted`, which comes as false, for the block at a position.
typedef struct td_error *td_block_test(void *context, uint32_t position, bool *is_wanted);

// Whether a zone has a wanted block. `answers` keeps that for each zone, and so serves one test.
TD_MUST_USE struct td_error *td_zone_has(struct td_index_db *db, struct td_map *answers,
					 uint32_t zone, td_block_test *test, void *context,
					 bool *ret);
