// What is kept of a run's failures, so that lists can show and group them without its index.
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/vec.h"

#define TD_MAX_FINDINGS 50
#define TD_MAX_FINDING_TEXT_BYTES 512

struct td_trace;

// Owns its strings, of which all but `kind` may be NULL.
struct td_finding {
	uint64_t signature; // see signature.h
	bool is_vague;	    // other commands may fail with that signature, for other reasons
	char *kind, *test, *message, *function, *file;
	uint32_t line; // or 0
};

void td_finding_deinit(struct td_finding *finding);

// All zeroes is an empty one.
struct td_findings {
	TD_VEC(struct td_finding) list; // in order; the first of each signature
	bool has_several_tests;
};

// Fills an empty `findings`, from this run alone. Call td_findings_deinit() even after a failure.
TD_MUST_USE struct td_error *td_findings_read(struct td_trace *trace, struct td_findings *findings);
void td_findings_deinit(struct td_findings *findings);
