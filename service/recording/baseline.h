// Gives the server the passing runs that it wants as baselines.
#pragma once

#include "service/recording/round.h"

// Asks the server, for 2 s at most. Any trouble is a silent no. Needs no other thread.
bool td_baseline_is_wanted(const struct td_record_plan *plan,
			   const struct td_destination *destination);

// Uploads a round that has passed. If that fails, it is dropped.
void td_baseline_give(struct td_round *round, struct td_destination *destination);
