// A chunk: some consecutive segments of one track. It is the unit of parallel work.
#pragma once

#include "trace/index/fold.h"
#include "trace/index/piece.h"
#include "trace/index/stack/stack.h"
#include "trace/pt/decoder.h"

// A run, which may be empty, and the pause after it.
struct td_leg {
	struct td_run run;
	enum td_pause pause;
	uint64_t pause_address;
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
	struct td_transfers transfers;
	struct td_hit_list hits; // of each block that ran, in the order of its first run
	uint32_t zone;		 // its place in the plan
	struct td_chunk *next_spare;
};

// Keeps the memory.
void td_chunk_clear(struct td_chunk *chunk);
void td_chunk_free(struct td_chunk *chunk);

// What was decoded and lost, in any order.
struct td_tally {
	uint64_t errors[TD_CAUSE_COUNT];
	uint64_t ownerless_errors, unattributed_bytes, doubtful_runs;
	uint64_t packet_bytes, libipt_bytes;
	uint64_t lowest_unmapped; // an address, or 0
};

void td_tally_add(struct td_tally *sum, const struct td_tally *part);

// What one thread of the indexer keeps from chunk to chunk.
struct td_cutter {
	struct td_source *source;
	struct td_decoder *decoder;
	struct td_flow flow;
	struct td_fold fold;
	struct td_tally tally;
};

// Call td_cutter_deinit() even after a failure.
TD_MUST_USE struct td_error *td_cutter_init(struct td_cutter *cutter, struct td_source *source,
					    struct td_nests *nests);
void td_cutter_deinit(struct td_cutter *cutter);

// Decodes the chunk, and fills in the rest of it.
TD_MUST_USE struct td_error *td_cutter_cut(struct td_cutter *cutter, struct td_chunk *chunk);
