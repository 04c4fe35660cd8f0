#include "trace/compare/hops.h"

#include "trace/compare/scout.h"

// Scouts stop at this many, and set out again later.
#define MAX_HOPS 1024

static inline struct td_landing landing_of(const struct td_scout *scout, size_t base)
{
	const struct td_scout_frame *frame = &scout->frames[scout->depth];
	return (struct td_landing){ frame->start, frame->call, scout->index, base + scout->depth,
				    td_scout_block(scout) };
}

// A hop replaces those that lie within it. The list has room.
static inline void add_hop(struct td_hops *hops, struct td_landing here, struct td_landing there)
{
	size_t count = hops->list.count;
	while (count && hops->list.items[count - 1].sides[0].start >= here.start)
		count--;
	hops->list.items[count] = (struct td_hop){ { here, there } };
	hops->list.count = count + 1;
}

// Both stand at one compared block. Most steps stay in its function, and need no more than this.
static inline void match_in_function(struct td_scout *a, struct td_scout *b)
{
	const struct td_diff_step *ours = a->step, *theirs = b->step;
	size_t most = (size_t)TD_MIN(a->end - a->next, b->end - b->next), count = 0;
	uint64_t instructions = 0;
	for (; count < most && ours->is_simple; count++) {
		const struct td_diff_step *x = &a->steps[a->next[count]];
		const struct td_diff_step *y = &b->steps[b->next[count]];
		if (!x->token || x->token != y->token || x->function != ours->function ||
		    y->function != theirs->function)
			break;
		instructions += ours->count;
		ours = x;
		theirs = y;
	}
	a->next += count;
	b->next += count;
	a->index += instructions;
	b->index += instructions;
	a->step = ours;
	b->step = theirs;
}

static inline __attribute__((always_inline)) struct td_error *pass_left_out(struct td_scout *scout)
{
	while (!scout->step->token && !scout->is_stuck)
		TD_TRY(td_scout_step(scout));
	return NULL;
}

// A path's moves follow from its compared blocks, their depths, and how far the stack fell between.
static struct td_error *match(struct td_hops *hops, struct td_scout *a, struct td_scout *b,
			      size_t base_a, size_t base_b)
{
	for (;;) {
		TD_TRY(pass_left_out(a));
		TD_TRY(pass_left_out(b));
		if (a->is_stuck || b->is_stuck || a->step->token != b->step->token ||
		    a->depth != b->depth || a->lowest != b->lowest)
			return NULL;
		match_in_function(a, b);
		bool ends_leg = a->step->ends_leg;
		a->lowest = b->lowest = a->depth;
		TD_TRY(td_scout_step(a));
		TD_TRY(td_scout_step(b));
		if (!ends_leg)
			continue;
		if (a->is_stuck || b->is_stuck || hops->list.count == MAX_HOPS)
			return NULL;
		add_hop(hops, landing_of(a, base_a), landing_of(b, base_b));
	}
}

static struct td_error *plan(struct td_hops *hops, const struct td_path *here,
			     const struct td_path *there)
{
	hops->list.count = hops->taken = 0;
	TD_TRY(td_vec_reserve(&hops->list, MAX_HOPS));
	// Not zeroed: their frames are large, and most plans are short.
	struct td_scout a, b;
	struct td_error *err = td_scout_init(&a, here);
	if (!err) {
		err = td_scout_init(&b, there);
		err = err   ?:
			      match(hops, &a, &b, here->stack.frames.count,
				    there->stack.frames.count);
		hops->scouted = a.index;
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
