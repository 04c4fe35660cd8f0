// What a scout reads: the transfers ahead of a path, with a hash of the compared instructions.
//
// Near the path it takes blocks from the flows that the path will need anyway. Further on it
// decodes for itself, into strides and phrases.
#pragma once

#include "trace/compare/hops/spans.h"
#include "trace/compare/path.h"

#define TD_TRAIL_BATCH 256

// See trace/index/stack/transfer.h. The `steps` of both blocks are known. It may stand for a nest,
// as a struct td_phrase_transfer does.
struct td_trail_transfer {
	uint64_t index;	 // of the second
	uint64_t tokens; // after a return: the hash up to it, however that way was cut
	uint32_t from, to;
};

// All zeroes is an empty one. It must not outlive the place of its path.
struct td_trail {
	struct td_diff_spans *spans;
	uint64_t limit;	 // no block ends past this index
	uint64_t pieces; // that it could have read as strides

	struct td_cursor cursor; // for the piece, and the places in it, also if the flow is `own`
	struct td_flow own;
	const struct td_flow *flow;
	const uint32_t *next; // a block, or in `own` a stride
	size_t repeat;	      // the next in `own`

	uint64_t index, tokens; // after the last block
	uint32_t last_block;
	uint64_t resumes_at; // where an interrupt came, if there is one before the next block
	bool has_ended;	     // with the thread, at the limit, or at a pause that may move the stack
};

// Stands after the block of the path's latest move. Call td_trail_deinit() even after a failure.
TD_MUST_USE struct td_error *td_trail_init(struct td_trail *trail, const struct td_path *path,
					   struct td_diff_spans *spans);
void td_trail_deinit(struct td_trail *trail);

// Gives the next few, which may be none. No nest hides the `returns`th that ends a leg.
TD_MUST_USE struct td_error *td_trail_read(struct td_trail *trail, uint64_t returns,
					   struct td_trail_transfer transfers[TD_TRAIL_BATCH],
					   size_t *ret_count);
