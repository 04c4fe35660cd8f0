#include "trace/index/handover.h"

static const struct td_turn *current(const struct td_handover *handover)
{
	return &handover->schedule->turns.items[handover->turn];
}

static bool is_last(const struct td_handover *handover)
{
	return handover->turn + 1 == handover->schedule->turns.count;
}

bool td_handover_is_due(const struct td_handover *handover, uint64_t tsc)
{
	return !is_last(handover) && current(handover)[1].from_tsc <= tsc;
}

bool td_handover_is_covered(const struct td_handover *handover)
{
	return handover->turn && !is_last(handover) && current(handover)->has_task;
}

static struct td_error *cut(struct td_handover *handover, uint64_t index, bool is_exact)
{
	const struct td_turn *turn = current(handover);
	if (handover->cuts.count && td_vec_last(&handover->cuts)->start == index)
		handover->cuts.count--;
	handover->is_exact = is_exact;
	bool is_known = turn->has_task && !turn->after_loss;
	return td_vec_push(&handover->cuts, (struct td_cut){ index, is_known ? turn : NULL });
}

struct td_error *td_handover_time(struct td_handover *handover, uint64_t index, uint64_t tsc)
{
	if (handover->cuts.count && !td_handover_is_due(handover, tsc))
		return NULL;
	while (td_handover_is_due(handover, tsc))
		handover->turn++;
	return cut(handover, index, false);
}

struct td_error *td_handover_switch(struct td_handover *handover, uint64_t index,
				    uint64_t latest_tsc)
{
	struct td_cut *open = td_vec_last(&handover->cuts);
	bool is_due = td_handover_is_due(handover, latest_tsc);
	bool has_task = current(handover)->has_task;
	// The outgoing task writes its record before it gets here.
	if (!handover->is_exact && (!has_task || (!is_due && handover->turn)))
		open->turn = handover->cuts.count > 1 ? open[-1].turn : NULL;

	if (has_task && !is_due) {
		// No record tells of this switch, so the task on one side of it is a stranger.
		if (!handover->turn || latest_tsc < current(handover)->from_tsc) {
			open->turn = NULL;
		} else if (handover->is_exact) {
			return td_vec_push(&handover->cuts, (struct td_cut){ index });
		}
	} else if (!is_last(handover)) {
		do
			handover->turn++;
		while (!current(handover)->has_task && !is_last(handover));
	}
	return cut(handover, index, true);
}
