// A chunk: some consecutive segments of one track. It is the unit of parallel work.
#pragma once

#include "trace/index/piece.h"
#include "trace/pt/decoder.h"

// A piece that does not yet have its place in a thread.
struct td_cutting {
	struct td_piece piece;
	uint64_t tid;
	uint64_t order; // pieces of different CPUs are merged by this
};

struct td_chunk {
	uint32_t track;
	uint64_t begin, end;		  // offsets of PSBs, or the end of the track
	uint64_t first_order, last_order; // the bounds of its cuttings' order
	TD_VEC(struct td_cutting) cuttings;
};

void td_chunk_free(struct td_chunk *chunk);

// What was lost, in any order.
struct td_tally {
	uint64_t errors[TD_CAUSE_COUNT];
	uint64_t ownerless_errors, unattributed_bytes;
	uint64_t lowest_unmapped; // an address, or 0
};

void td_tally_add(struct td_tally *sum, const struct td_tally *part);

// What one thread of the indexer keeps from chunk to chunk.
struct td_cutter {
	struct td_source *source;
	struct td_decoder *decoder;
	struct td_flow flow;
	TD_VEC(uint64_t) hits; // how often each block ran
	struct td_tally tally;
};

// Call td_cutter_deinit() even after a failure.
TD_MUST_USE struct td_error *td_cutter_init(struct td_cutter *cutter, struct td_source *source);
void td_cutter_deinit(struct td_cutter *cutter);

// Decodes the chunk, and fills in its cuttings.
TD_MUST_USE struct td_error *td_cutter_cut(struct td_cutter *cutter, struct td_chunk *chunk);
