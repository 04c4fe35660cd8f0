#include "trace/index/task_cutter.h"

static const struct td_turn *current(const struct td_task_cutter *cutter)
{
	return &cutter->schedule->turns.items[cutter->turn];
}

static bool is_last(const struct td_task_cutter *cutter)
{
	return cutter->turn + 1 == cutter->schedule->turns.count;
}

bool td_task_cutter_is_due(const struct td_task_cutter *cutter, uint64_t tsc)
{
	return !is_last(cutter) && current(cutter)[1].from_tsc <= tsc;
}

bool td_task_cutter_is_covered(const struct td_task_cutter *cutter)
{
	return cutter->turn && !is_last(cutter) && current(cutter)->has_task;
}

static struct td_error *cut(struct td_task_cutter *cutter, uint64_t index, bool is_exact)
{
	const struct td_turn *turn = current(cutter);
	if (cutter->cuts.count && td_vec_last(&cutter->cuts)->start == index)
		cutter->cuts.count--;
	cutter->is_exact = is_exact;
	bool is_known = turn->has_task && !turn->after_loss;
	return td_vec_push(&cutter->cuts, (struct td_task_cut){ index, is_known ? turn : NULL });
}

struct td_error *td_task_cutter_time(struct td_task_cutter *cutter, uint64_t index, uint64_t tsc)
{
	if (cutter->cuts.count && !td_task_cutter_is_due(cutter, tsc))
		return NULL;
	while (td_task_cutter_is_due(cutter, tsc))
		cutter->turn++;
	return cut(cutter, index, false);
}

struct td_error *td_task_cutter_switch(struct td_task_cutter *cutter, uint64_t index,
				       uint64_t latest_tsc)
{
	struct td_task_cut *open = td_vec_last(&cutter->cuts);
	bool is_due = td_task_cutter_is_due(cutter, latest_tsc);
	bool has_task = current(cutter)->has_task;
	// The outgoing task writes its record before it gets here.
	if (!cutter->is_exact && (!has_task || (!is_due && cutter->turn)))
		open->turn = cutter->cuts.count > 1 ? open[-1].turn : NULL;

	if (has_task && !is_due) {
		// No record tells of this switch, so the task on one side of it is a stranger.
		if (!cutter->turn || latest_tsc < current(cutter)->from_tsc) {
			open->turn = NULL;
		} else if (cutter->is_exact) {
			return td_vec_push(&cutter->cuts, (struct td_task_cut){ index });
		}
	} else if (!is_last(cutter)) {
		do
			cutter->turn++;
		while (!current(cutter)->has_task && !is_last(cutter));
	}
	return cut(cutter, index, true);
}
