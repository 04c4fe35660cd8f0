// A piece: a stretch of one thread that lies within one segment. In order, its pieces are the
// thread. A query decodes a piece's segment again, and takes the same part of the flow.
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct td_piece {
	uint64_t start;	 // the index of its first instruction
	uint64_t number; // within the thread; pieces without instructions share a `start`
	uint64_t count;	 // of instructions
	uint64_t tsc; // no instruction in it is earlier; never falls within a thread; 0 if unknown
	uint64_t psb; // where the segment begins in the track
	uint32_t track;
	uint32_t block_from, block_to, mark_from, mark_to;
	uint32_t errors;
	uint32_t zone;	// it runs no block that this row of `zones` does not list
	bool continues; // it was cut from the one before only for size, and has the same `tsc`
};
