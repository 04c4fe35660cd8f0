// A part of one thread as a tree: the own lines that it visited, and the calls between them.
#pragma once

#include "trace/compare/suspects/sites.h"
#include "trace/replay/outcome/tests.h"

// A tape ends early at this many items.
#define TD_MAX_TAPE_ITEMS (1 << 21)

struct td_tape_item {
	uint64_t index;
	uint32_t site; // TD_NONE for a call of a function without a name, or a taken branch
	uint32_t next; // the item that follows this one and, for a call, all that it did
};

// Instructions of one thread, from `start` to before `end`.
struct td_passage {
	struct td_replay_thread thread;
	uint64_t start, end;
	const struct td_test *test; // if set, only those that are this test's
};

// All zeroes is an empty one.
struct td_tape {
	TD_VEC(struct td_tape_item) items; // in the order in which they ran
	struct td_passage passage;	   // what it covers
};

// Replaces the contents. Calls that leave own code have nothing in them.
TD_MUST_USE struct td_error *td_tape_record(struct td_tape *tape, struct td_own_sites *sites,
					    enum td_run_role role,
					    const struct td_passage *passage);
void td_tape_deinit(struct td_tape *tape);

// How many items ran before the instruction at `index`.
uint32_t td_tape_position(const struct td_tape *tape, uint64_t index);
