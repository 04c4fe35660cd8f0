// Where two tapes differ. Unlike a diff, this takes up again at the next thing that both did, so a
// harmless difference hides nothing that follows it.
#pragma once

#include "trace/compare/suspects/tape.h"

#define TD_MAX_PARTINGS 20000

struct td_tape_parting {
	uint32_t position, end;		    // the items that only the first tape has
	uint32_t there_position, there_end; // and only the second
	uint32_t branch; // the position of the last line that both visited, or TD_NONE
};

// Where the second tape ran a line that has no code in the first, or a changed one that never ran
// there.
struct td_ghost {
	uint32_t position, site;
};

// All zeroes is an empty one.
struct td_partings {
	TD_VEC(struct td_tape_parting) list; // by position
	TD_VEC(struct td_ghost) ghosts;	     // likewise
};

// Replaces the contents. Between two builds, lines that were merely reordered are no parting.
TD_MUST_USE struct td_error *td_partings_find(struct td_partings *partings,
					      const struct td_own_sites *sites,
					      const struct td_tape *here,
					      const struct td_tape *there);
void td_partings_deinit(struct td_partings *partings);
