// The places at which own code says something: it prints, passes a text on, or counts. A trace has
// no data, so the texts are the literals that the code names.
#pragma once

#include "base/writer.h"
#include "trace/replay/harness/survey.h"

// How surely a text or a name tells of a failed check.
enum td_wording {
	TD_WORDING_SUMMARY, // it counts them, or speaks of passing too
	TD_WORDING_NEUTRAL,
	TD_WORDING_WEAK,
	TD_WORDING_STRONG,
};

enum td_wording td_wording_of(const char *text);

enum td_site_kind {
	TD_SITE_PRINTS, // it calls the C or C++ library to print
	TD_SITE_PASSES, // it calls own code that prints
	TD_SITE_COUNTS, // it adds one to a variable that is named for failures
};

struct td_site {
	uint32_t block;
	uint64_t hits;
	unsigned instruction; // in the block, at which to show it
	uint64_t key;	      // equal in another build
	enum td_site_kind kind;
	enum td_wording wording;
	const char *text; // its most telling literal, or NULL
	// Its literals and small constants, by the place of the argument; else NULL and 0.
	const char *texts[TD_ARGUMENTS];
	uint32_t numbers[TD_ARGUMENTS];
	bool names_check; // it has a source file's name and a line, or else several literals
	// It chooses between two words without a branch, and this is the one for a pass; or NULL.
	const char *passing_text;
};

// A TD_VEC.
struct td_sites {
	struct td_site *items;
	size_t count, capacity;
};

// Appends those that ran. Their strings live as long as the trace.
TD_MUST_USE struct td_error *td_sites_find(struct td_survey *survey, struct td_sites *sites);

// What it prints or passes, with "?" for what only the data knows. Empty without a literal.
void td_site_render(const struct td_site *site, struct td_writer *out);
