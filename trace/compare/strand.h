// What one side of a comparison follows: a range of a thread, or a goroutine from thread to thread.
#pragma once

#include "trace/replay/cursor.h"
#include "trace/replay/goroutines.h"

// An instruction.
struct td_spot {
	uint32_t thread; // an id in the index
	uint64_t index;
};

struct td_strand {
	struct td_replay_thread thread; // on which it starts
	uint64_t start;
	uint64_t end;	    // the first instruction that is not in it; 0 for no bound
	uint32_t goroutine; // its id in replies, or 0. It ran the instruction at `start`
};

// All zeroes is a closed one. It must not move while it is open.
struct td_strand_reader {
	struct td_replay_thread thread;
	struct td_cursor cursor;
	const struct td_goroutines *goroutines;
	const struct td_stretch *stretch; // or NULL
	uint64_t end;			  // in `thread`
	uint64_t instructions;		  // in the blocks that were read
	// Whether the goroutine was switched out, or lost, before the latest item.
	bool has_switched, was_lost;
};

// Begins with the block that holds the strand's start. The reader may be open.
TD_MUST_USE struct td_error *td_strand_open(struct td_strand_reader *reader,
					    const struct td_strand *strand);
TD_MUST_USE struct td_error *td_strand_next(struct td_strand_reader *reader,
					    struct td_cursor_item *ret);
void td_strand_close(struct td_strand_reader *reader);
