// The numbers of the ranking. They were fitted on the tuning cases of tests/bench/regressions, and
// none is sharp: half or twice as much changes few ranks.
#pragma once

#include <math.h>
#include <stdint.h>

// How likely a site is to be the cause, beside a changed line, before it is known when it ran.
#define TD_PRIOR_NEARBY 0.6	   // it lies next to a change that has no instructions
#define TD_PRIOR_NAMING 0.1	   // it names a function that has such a change, and is inlined
#define TD_PRIOR_CHANGED_FILE 0.03 // its file changed, in lines that are not known
#define TD_PRIOR_UNCHANGED 0.001
#define TD_PRIOR_TEST_FILE 0.3
#define TD_PRIOR_TEST_FUNCTION 0.03

// What a visit weighs, beside one that is at once followed by a new parting.
#define TD_WEIGHT_SILENT 0.15	// nothing shows that it did harm
#define TD_WEIGHT_FAILURE 0.5	// the failure itself follows it at once
#define TD_WEIGHT_LEFTOVER 2e-5 // it was in another test, or too long ago to be read

// Factors for a changed condition that had no effect on the path, and for one that had.
#define TD_ODDS_IDLE 0.1
#define TD_ODDS_ACTIVE 2.0
// The factor for an unchanged line that merely ran before a parting or a failure.
#define TD_ODDS_BYSTANDER 0.01

// Factors for a parting that is the change itself, and for one that two passing runs have too.
#define TD_SURPRISE_LOCAL 0.1
#define TD_SURPRISE_NOISY 0.02
// The share of the later evidence that a new parting, right before the failure, explains away.
#define TD_EXPLAINED_AWAY 0.5
// Between runs of one build, no harmless change makes partings. So the first is nearly always the
// cause, however early it comes: the odds of its delay are raised to this power.
#define TD_EXPLAINED_AWAY_IN_ONE_BUILD 0.995
#define TD_PATIENCE_IN_ONE_BUILD 0.1

// How likely a fault is to show so many steps later.
static inline double td_odds_of_delay(uint32_t steps)
{
	return pow(1 + steps / 2.0, -1.3);
}

// How likely a line is to cause a parting so many items later.
static inline double td_odds_of_gap(uint32_t items)
{
	return 1 / (1 + items / 4.0);
}

// How likely a faulty line is to do harm now, after it did none in so many steps.
static inline double td_odds_after_harmless(uint32_t steps)
{
	return 1 / (1.0 + steps);
}

// The same for a parting.
static inline double td_surprise_after_harmless(uint32_t steps)
{
	return pow(1.0 + steps, -1.5);
}

// A parting points at what ran before it, so it matters less how often that had run.
static inline double td_credit_at_parting(double credit)
{
	return pow(credit, 0.35);
}

// A faulty line that runs in many steps would break more than it did.
static inline double td_prior_of_common(double steps)
{
	return pow(steps, -0.3);
}

// Later failures often have the cause of the first. This is the factor for a share in one of them.
static inline double td_odds_of_later_share(double share)
{
	return sqrt(0.02 + share);
}
