// Weighs each site as the cause of a failure. docs/explanation.md has the model.
#pragma once

#include "trace/compare/suspects/episodes.h"
#include "trace/compare/suspects/stand_ins.h"
#include "trace/compare/suspects/testiness.h"

// How many failures are weighed. The first counts most.
#define TD_WEIGHED_FAILURES 5

// What is known of a site. A step lasts from one call that tests make to the next.
struct td_site_clue {
	bool is_prepared;
	bool leads_up;	 // it is on the way to the first failure; of a call, nothing else is known
	bool is_distant; // it was found by a search, and is on no tape
	bool is_condition; // a changed one
	uint8_t testiness;
	struct td_stand_in stand_in;
	uint32_t passing_tests, failing_tests, latest_test;
	uint64_t visits;
	uint32_t steps, latest_step;		   // in which it ran
	uint32_t active_steps, latest_active_step; // in which a condition had an effect
	uint32_t parted_steps, latest_parted_step; // in which the run went another way there

	// Its latest visit.
	uint32_t position;
	uint64_t tid, index;
	double credit; // how likely it was that the run had not gone wrong yet, and did there

	double weights[TD_WEIGHED_FAILURES];
	// The visit that adds most to the first of them.
	struct td_clue_peak {
		double weight;
		uint64_t tid, index;
		uint32_t parting; // the site at which the run then went another way, or TD_NONE
		bool is_first_visit, is_first_parting;
	} peak;
};

// Set the first three members, and leave the rest zero.
struct td_evidence {
	struct td_own_sites *sites;
	const struct td_tests *tests;
	const struct td_failures *failures;
	TD_VEC(struct td_site_clue) clues;     // by site
	uint32_t weighed;		       // failures
	uint32_t passing_tests, failing_tests; // that were read
	bool is_aligned;		       // the first failure's lead-up, with the baseline
};

TD_MUST_USE struct td_error *td_evidence_gather(struct td_evidence *evidence);
void td_evidence_deinit(struct td_evidence *evidence);
