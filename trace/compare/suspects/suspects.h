// Which lines of own code most likely caused a run's failures, and why.
#pragma once

#include "trace/replay/trace.h"

#define TD_MAX_SUSPECTS 10
#define TD_MAX_FORMER_LINES 20

struct td_tests;
struct td_failures;

struct td_suspect_reason {
	const char *code; // such as "changed"
	char *detail;	  // a sentence, which quotes nothing of a baseline
};

// The strings live as long as their traces.
struct td_suspect {
	const char *function; // whose source has the line, inlined or not; may be NULL
	const char *module;
	const char *file; // NULL without debug information
	uint32_t line;
	uint64_t offset;			  // in the module, if there is no `function`
	uint64_t tid, index;			  // where it ran
	double share;				  // of the weight of all the evidence, up to 1
	TD_VEC(struct td_suspect_reason) reasons; // the strongest first
	// An edit since the first baseline: `changed_count` lines from `changed_line` on took the
	// place of the `former` ones. Without an edit, there are none of either.
	uint32_t changed_line, changed_count;
	TD_VEC(struct td_bytes) former;
};

// All zeroes is an empty one.
struct td_suspects {
	TD_VEC(struct td_suspect) list; // the most likely first, and one for each function
	struct td_warnings notes;	// where the evidence is thin
};

// The baselines are passing runs, the best first. There may be none.
TD_MUST_USE struct td_error *td_suspects_rank(struct td_trace *trace, const struct td_tests *tests,
					      const struct td_failures *failures,
					      struct td_trace *const *baselines,
					      size_t baseline_count, struct td_suspects *suspects);
void td_suspects_deinit(struct td_suspects *suspects);
