// Where a thread was made to pause in own code while another one ran the same function.
//
// `record --repeat` causes such overlaps all over. One that the passes of the same build lack is
// likely to be the race.
#pragma once

#include "trace/compare/suspects/sites.h"

struct td_overlap {
	uint32_t site;	     // the line after which it paused
	uint64_t tid, index; // its last instruction before that
	uint64_t other_tid;
};

struct td_overlaps {
	TD_VEC(struct td_overlap) list;
};

// Appends those that only the failing run has, one for each site. There are none unless its
// schedule was varied, and the baseline is of the same build.
TD_MUST_USE struct td_error *td_overlaps_find(struct td_own_sites *sites,
					      struct td_overlaps *overlaps);
