#include "trace/compare/hops.h"

#include "base/cores.h"
#include "trace/compare/scout.h"

// Scouts stop past this many, and set out again later.
#define MAX_HOPS 16384
// Scouts go in rounds, which are counted in returns. One in which they differ is lost, so a round
// is a small part of the way so far.
#define ROUNDS_TO_DOUBLE 4
#define MAX_ROUND 262144
// A shorter one is not worth a thread.
#define MIN_PARALLEL_ROUND 2048

struct scout_round {
	struct td_scout *scouts[2];
	uint64_t returns;
};

static struct td_error *run_scout(void *context, unsigned thread, size_t turn)
{
	(void)thread;
	const struct scout_round *round = context;
	return td_scout_run(round->scouts[turn], round->returns);
}

static struct td_error *run_round(struct td_scout *a, struct td_scout *b, uint64_t length)
{
	struct scout_round round = { { a, b }, b->at.returns + length };
	bool is_parallel = length >= MIN_PARALLEL_ROUND &&
			   a->trail.parts->code->trace != b->trail.parts->code->trace;
	return td_parallel_for(2, is_parallel ? 2 : 1, run_scout, &round);
}

// A hop replaces those that lie within it.
static struct td_error *add_hop(struct td_hops *hops, struct td_hop hop)
{
	while (hops->list.count && td_vec_last(&hops->list)->sides[0].start >= hop.sides[0].start)
		hops->list.count--;
	return td_vec_push(&hops->list, hop);
}

// Code that is left out may have made one scout drop a landing that the other has kept.
static struct td_error *add_hops(struct td_hops *hops, const struct td_scout *a,
				 const struct td_scout *b)
{
	const struct td_scout_landing *theirs = b->landings.items;
	td_vec_each (ours, &a->landings) {
		while (theirs->number < ours->number)
			theirs++;
		if (theirs->number == ours->number)
			TD_TRY(add_hop(hops, (struct td_hop){ { ours->at, theirs->at } }));
	}
	return NULL;
}

static struct td_error *match(struct td_hops *hops, struct td_scout *a, struct td_scout *b)
{
	uint64_t start_a = a->at.index, start_b = b->at.index;
	while (!a->is_stuck && !b->is_stuck && hops->list.count < MAX_HOPS) {
		hops->scouted = a->at.index;
		TD_TRY(run_round(a, b, TD_MIN(1 + a->at.returns / ROUNDS_TO_DOUBLE, MAX_ROUND)));
		if (td_scouts_agree(a, b))
			TD_TRY(add_hops(hops, a, b));
		else if (hops->list.count)
			return NULL; // the next scouts close in on the difference
		else
			break;
	}
	hops->scouted = hops->list.count ? a->at.index :
					   TD_MIN(a->at.index, start_a + b->at.index - start_b);
	return NULL;
}

static struct td_error *plan(struct td_hops *hops, const struct td_path *here,
			     const struct td_path *there)
{
	hops->list.count = hops->taken = 0;
	struct td_scout a, b;
	struct td_error *err = td_scout_init(&a, here);
	if (!err) {
		err = td_scout_init(&b, there) ?: match(hops, &a, &b);
		td_scout_deinit(&b);
	}
	td_scout_deinit(&a);
	return err;
}

struct td_error *td_hops_take(struct td_hops *hops, struct td_path *here, struct td_path *there,
			      uint64_t *hopped)
{
	if (here->item.index >= hops->scouted && td_path_is_settled(here) &&
	    td_path_is_settled(there))
		TD_TRY(plan(hops, here, there));
	for (; hops->taken < hops->list.count; hops->taken++) {
		const struct td_landing *sides = hops->list.items[hops->taken].sides;
		if (sides[0].index <= here->item.index)
			continue;
		if (!td_path_can_hop(here, &sides[0]) || !td_path_can_hop(there, &sides[1]))
			break;
		*hopped += sides[0].index - here->item.index;
		TD_TRY(td_path_hop(here, &sides[0]));
		TD_TRY(td_path_hop(there, &sides[1]));
	}
	return NULL;
}
