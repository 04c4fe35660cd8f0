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

// Reads a zone: moves `position`, which starts at 0, to the next one. False at the end.
static inline bool td_zone_next(struct td_bytes *zone, uint32_t *position)
{
	for (unsigned shift = 0; zone->size && shift < 32; shift += 7) {
		uint8_t byte = *zone->data++;
		zone->size--;
		*position += (uint32_t)(byte & 0x7f) << shift;
		if (byte < 0x80)
			return true;
	}
	return false;
}
