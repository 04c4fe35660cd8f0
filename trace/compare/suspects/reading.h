// Goes through the tape of one scene after another, and adds what it shows to the clues.
#pragma once

#include "trace/compare/suspects/evidence.h"

struct td_reading {
	struct td_evidence *evidence;
	struct td_scene scene;
	const struct td_episode *episode;
	struct td_names test_functions;
	struct td_names noisy_functions; // in which two passing runs part
	struct td_stand_ins stand_ins;
	TD_VEC(uint32_t) steps;		// by position in the tape
	TD_VEC(uint32_t) visited;	// the sites that the failing tape has visited so far
	uint32_t first_step, last_step; // of the tape; they rise from one to the next

	// The failure that is being weighed.
	uint32_t failure, failure_step;
	double share;	  // of this tape in it
	double soundness; // the chance that the run has not gone wrong yet
	uint32_t weighed_partings;
	bool has_parted;
	size_t next_parting, next_ghost;
	uint32_t latest_change; // the changed site that the tape visited last, or TD_NONE
};

// Call it once the scene has been played.
TD_MUST_USE struct td_error *td_reading_begin(struct td_reading *reading);
// Reads items that did no harm.
TD_MUST_USE struct td_error *td_reading_pass(struct td_reading *reading, uint32_t from,
					     uint32_t to);
// Reads the items that lead to a failure at `to`.
TD_MUST_USE struct td_error *td_reading_weigh(struct td_reading *reading, uint32_t failure,
					      uint32_t from, uint32_t to);
void td_reading_deinit(struct td_reading *reading);
