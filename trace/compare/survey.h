// Compares two whole runs: each thread or goroutine with its counterpart.
#pragma once

#include "trace/compare/diff.h"

// Set the members down to `limit`, and zero the others.
struct td_diff_survey {
	// If either has a thread, only that is compared, with the other or else its counterpart.
	struct td_strand here, there;
	// Whether their starts are meant. Without a thread, they are in the pair that comes first.
	bool has_starts;
	int64_t start, against_start; // a negative one counts from the end
	const char *from;	      // or NULL: begin where each first enters this function
	uint64_t limit;		      // of all divergences together

	// Never empty. The first is of the strand that failed, in either run.
	TD_VEC(struct td_comparison) comparisons;
	// Strands that ran compared code, and have no counterpart.
	uint64_t unpaired_here, unpaired_there;
};

TD_MUST_USE struct td_error *td_diff_survey_run(struct td_diff_survey *survey,
						struct td_diff_pair *codes);
void td_diff_survey_deinit(struct td_diff_survey *survey);
