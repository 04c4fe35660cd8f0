// Holds the fast walker against libipt.
#pragma once

#include "tests/sim/recording.h"

struct comparison {
	unsigned again; // the walker takes each segment so many more times, and so makes phrases of
			// it
	uint64_t segments, walked; // the walker left the others to libipt
	uint64_t phrases;	   // that it took the first time
	uint64_t instructions, errors, walked_gaps, walked_ptwrites, walked_transactions;
};

// Decodes each segment both ways, and fails at the first whose flows differ. Adds to `sum`.
TD_MUST_USE struct td_error *compare_decoders(const struct recording *recording,
					      struct comparison *sum);
