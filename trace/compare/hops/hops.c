#include "trace/compare/hops/hops.h"

#include "base/cores.h"
#include "trace/compare/hops/scout.h"

// Scouts stop past this many, and set out again later.
#define MAX_HOPS 16384
// Scouts go in rounds, which are counted in returns. One in which they differ is lost, so a round
// is a small part of the way so far.
#define ROUNDS_TO_DOUBLE 4
#define MAX_ROUND 262144
// Fewer instructions are not worth a thread.
#define SERIAL_INSTRUCTIONS 262144
#define MAX_CALLERS (TD_SCOUT_DEPTH / 2)

struct scout_round {
	struct td_scout *scouts[2];
	uint64_t returns;
};

static struct td_error *run_scout(void *context, unsigned thread, size_t turn)
{
	(void)thread;
	const struct scout_round *round = context;
	return td_scout_run(round->scouts[turn], round->returns, UINT64_MAX);
}

static struct td_error *run_round(struct td_scout *a, struct td_scout *b, uint64_t length)
{
	struct scout_round round = { { a, b }, b->at.returns + length };
	td_scout_begin_round(a);
	td_scout_begin_round(b);
	TD_TRY(td_scout_run(a, round.returns, a->at.index + SERIAL_INSTRUCTIONS));
	bool is_parallel = a->at.returns < round.returns && !a->is_stuck &&
			   a->trail.cursor.thread->trace != b->trail.cursor.thread->trace;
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
	if (a->is_stuck || b->is_stuck)
		return NULL;
	struct td_hop wide = *td_vec_last(&hops->list);
	TD_TRY(td_scout_widen(a, &wide.sides[0], &hops->frames));
	TD_TRY(td_scout_widen(b, &wide.sides[1], &hops->frames));
	return add_hop(hops, wide);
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

// How far a call of the path lies below its top frame.
static size_t distance_of(const struct td_path *path, const struct td_path_call *call)
{
	return path->stack.frames.count - 1 - (size_t)(call->level - path->stack.floor);
}

// How many frames, from the top, have the same calls in both paths.
static size_t count_alike(const struct td_path *here, const struct td_path *there)
{
	for (size_t i = here->calls.count, j = there->calls.count;; i--, j--) {
		const struct td_path_call *ours = i ? &here->calls.items[i - 1] : NULL;
		const struct td_path_call *theirs = j ? &there->calls.items[j - 1] : NULL;
		size_t a = ours ? distance_of(here, ours) : SIZE_MAX;
		size_t b = theirs ? distance_of(there, theirs) : SIZE_MAX;
		if (!ours || !theirs || a != b || a > MAX_CALLERS ||
		    ours->function != theirs->function || ours->has_left != theirs->has_left ||
		    ours->is_inlined || theirs->is_inlined)
			return TD_MIN(a, b);
	}
}

// Whether a plain return can lead from the frame so far below the top to the one below that.
static bool has_plain_caller(const struct td_path *path, size_t distance)
{
	if (distance + 1 >= path->stack.frames.count)
		return false;
	const struct td_frame *frame = td_vec_last(&path->stack.frames) - distance;
	return frame->kind == TD_FRAME_CALL &&
	       !path->stack.blocks->functions[frame[-1].function].role;
}

// The callers to which both paths would return with the same moves.
static unsigned count_callers(const struct td_path *here, const struct td_path *there)
{
	unsigned count = 0;
	for (size_t alike = count_alike(here, there); count + 1 < alike && count < MAX_CALLERS &&
						      has_plain_caller(here, count) &&
						      has_plain_caller(there, count);)
		count++;
	return count;
}

static struct td_error *plan(struct td_hops *hops, const struct td_path *here,
			     const struct td_path *there)
{
	hops->list.count = hops->frames.count = hops->taken = 0;
	unsigned callers = count_callers(here, there);
	struct td_scout a, b;
	struct td_error *err = td_scout_init(&a, here, &hops->spans[0], callers);
	if (!err) {
		err = td_scout_init(&b, there, &hops->spans[1], callers) ?: match(hops, &a, &b);
		td_scout_deinit(&b);
	}
	td_scout_deinit(&a);
	return err;
}

void td_hops_deinit(struct td_hops *hops)
{
	td_vec_free(&hops->list);
	td_vec_free(&hops->frames);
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
		TD_TRY(td_diff_parts_get(here->parts, sides[0].block,
					 &(struct td_diff_block){ 0 }));
		TD_TRY(td_diff_parts_get(there->parts, sides[1].block,
					 &(struct td_diff_block){ 0 }));
		if (!td_path_can_hop(here, &sides[0]) || !td_path_can_hop(there, &sides[1]))
			break;
		*hopped += sides[0].index - here->item.index;
		TD_TRY(td_path_hop(here, &sides[0], &hops->frames));
		TD_TRY(td_path_hop(there, &sides[1], &hops->frames));
	}
	return NULL;
}
