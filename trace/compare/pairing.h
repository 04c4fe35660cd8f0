// Which threads and goroutines of two runs stand for each other. Tids differ between runs, so they
// are paired by the compared functions that they ran, and among equals in their order of creation.
#pragma once

#include "trace/compare/diff.h"

struct td_strand_pair {
	struct td_strand here, there; // one that has no counterpart leaves the other zero
};

// A TD_VEC.
struct td_strand_pairs {
	struct td_strand_pair *items;
	size_t count, capacity;
};

// Appends every strand that ran compared code: those of `here` in their order, then the others that
// have no counterpart. With `by_goroutine`, goroutines stand in for the threads of a Go program.
TD_MUST_USE struct td_error *td_strands_pair(const struct td_diff_pair *pair, bool by_goroutine,
					     struct td_strand_pairs *pairs);

// The same for the threads of two runs that are not being compared, by their own code. No lines are
// matched, and two lone threads are paired without a look at their code.
TD_MUST_USE struct td_error *td_threads_pair(struct td_trace *here, struct td_trace *there,
					     struct td_strand_pairs *pairs);

static inline bool td_strand_exists(const struct td_strand *strand)
{
	return strand->thread.trace != NULL;
}
