// Compares two legs choice by choice, as far as their function has one shape in both builds. Both
// began at the same place.
#pragma once

#include "trace/compare/path.h"

struct td_parting {
	bool is_found;
	struct td_spot here, there;
	uint64_t branch; // a key, equal each time that the legs part there
	// The legs made the same choices up to it. If not, it may be the work of the optimiser.
	bool is_direct;
};

// At a visit of each leg.
struct td_parting td_parting_at(const struct td_path *here, size_t i, const struct td_path *there,
				size_t j, bool is_direct);

// Moves `*visit` on to an own choice, unless it is at one. False if there is none.
bool td_leg_reach_own_choice(const struct td_path *path, size_t *visit);

// How far two legs were compared. All zeroes is their start.
struct td_legs {
	size_t here, there;	// visits whose choices agree
	bool is_loose;		// the next choices are not at the same site
	bool is_partial;	// visits were dropped
	struct td_map searched; // for a leg and a function: the visits that are not in it
};

// Frees it, and goes back to the start.
void td_legs_reset(struct td_legs *legs);

// Whether the function that one path enters by `move` is inlined in the leg of the `other`.
TD_MUST_USE struct td_error *td_legs_find_inlined(struct td_legs *legs, const struct td_path *other,
						  const struct td_move *move, bool *ret);

// Goes on from where the last call stopped.
struct td_parting td_legs_compare_choices(struct td_legs *legs, const struct td_path *here,
					  const struct td_path *there);

// Drops visits from the legs that are full.
void td_legs_make_room(struct td_legs *legs, struct td_path *here, struct td_path *there);
