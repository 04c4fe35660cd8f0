// One run beside others: where its threads went another way, and the lines that only it ran.
#pragma once

#include "trace/compare/hops/spans.h"
#include "trace/compare/strand.h"

// The code of the run and of one other, with keys that agree.
struct td_diff_pair {
	struct td_diff_code here, there;
	struct td_diff_parts here_parts, there_parts;
	struct td_diff_spans spans[2]; // of those
};

// All zeroes is an empty one. The traces and the scope must outlive it.
struct td_diff {
	TD_VEC(struct td_diff_pair) pairs; // one for each other run, in their order
};

TD_MUST_USE struct td_error *td_diff_init(struct td_diff *diff, struct td_trace *trace,
					  struct td_trace *const *others, size_t other_count,
					  const struct td_diff_scope *scope);
void td_diff_deinit(struct td_diff *diff);

// The least exact way that a module which ran needs. TD_DIFF_LEFT_OUT if none is compared.
enum td_diff_way td_diff_loosest_way(const struct td_diff_pair *pair);

// Why a divergence may be none.
enum td_doubt {
	TD_DOUBT_NONE,
	TD_DOUBT_ROUND,	    // after a gap or an unknown start, a loop may be in another round
	TD_DOUBT_OPTIMISER, // the builds arrange the function's branches differently
};

// A branch that went two ways.
struct td_divergence {
	struct td_spot here, there; // the first time
	uint64_t count;
	enum td_doubt doubt;
};

// Why a comparison stopped.
enum td_diff_stop {
	TD_DIFF_GOES_ON, // never a result
	TD_DIFF_BOTH_ENDED,
	TD_DIFF_ENDED_HERE,
	TD_DIFF_ENDED_THERE,
	TD_DIFF_GAP,	   // in one run, after which they have nothing in common
	TD_DIFF_UNALIGNED, // the runs begin at different places, and no common one was found
	TD_DIFF_NO_CODE,   // a thread ran none of the code that is compared
	TD_DIFF_LIMIT,	   // there are more divergences
	TD_DIFF_TOO_LONG,
};

// What is known of the starts of two strands. It does not matter where both begin a thread.
enum td_diff_start {
	TD_START_FIND,	// nothing, so the first place that they have in common is sought
	TD_START_GIVEN, // they must be at one place, but may be in different rounds of a loop
	TD_START_SAME,	// they stand for each other, as the starts of two tests do
};

// Set the first five members, and zero the others.
struct td_comparison {
	struct td_strand here, there;
	enum td_diff_start start;
	uint64_t limit; // of divergences
	bool walks_all; // the plain way, as a yardstick for hops.h and detour.h

	TD_VEC(struct td_divergence) divergences;
	uint64_t unpaired_calls; // of callbacks, handlers and edited lines, that only one run had
	uint64_t instructions;	 // that the longer strand was followed for
	uint64_t hopped, passed; // instructions of `here` in hops, and in detours
	enum td_diff_stop stop;
	struct td_spot stop_here, stop_there;
	bool is_certain; // of the stop: no gap and no unknown start came before it
};

// The strands are those of the pair's two runs. A pair serves any number of comparisons.
TD_MUST_USE struct td_error *td_diff_compare(struct td_diff_pair *pair,
					     struct td_comparison *comparison);
void td_comparison_deinit(struct td_comparison *comparison);

// By file and line. The strings live as long as their trace.
struct td_diff_lines {
	TD_VEC(struct td_diff_line) list;
};

// Both cover all threads, and fill an empty list. The first gives the lines that none of the other
// runs ran. A run that can be compared only by function says nothing about a module's lines.
TD_MUST_USE struct td_error *td_diff_only_here(const struct td_diff *diff,
					       struct td_diff_lines *lines);
TD_MUST_USE struct td_error *td_diff_only_there(const struct td_diff_pair *pair,
						struct td_diff_lines *lines);
void td_diff_lines_deinit(struct td_diff_lines *lines);
