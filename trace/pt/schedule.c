#include "trace/pt/schedule.h"

#include "base/search.h"
#include "trace/bundle/switches.h"

static struct td_error *apply(struct td_schedule *schedule, const struct td_switch *record,
			      uint64_t tsc, bool *loss_pending)
{
	struct td_turn *current = td_vec_last(&schedule->turns);
	struct td_turn next = { .from_tsc = TD_MAX(tsc, current->from_tsc) };
	struct td_turn *owned = record->kind == TD_SWITCH_IN ? &next : current;
	// A task that goes out without having come in has had the CPU since it was last free.
	if (!owned->has_task) {
		owned->pid = record->pid;
		owned->tid = record->tid;
		owned->has_task = true;
		owned->after_loss = *loss_pending;
		*loss_pending = false;
	}
	// Its last moment is still its own.
	next.from_tsc += record->kind == TD_SWITCH_OUT;
	// From one task straight to the next, with no time between.
	if (record->kind == TD_SWITCH_IN && !current->has_task && tsc + 1 == current->from_tsc) {
		next.from_tsc = tsc;
		schedule->turns.count--;
	}
	return td_vec_push(&schedule->turns, next);
}

struct td_error *td_schedule_read(struct td_bytes records, const struct td_clock *clock,
				  struct td_schedule *ret)
{
	TD_CLEANUP(td_schedule_deinit) struct td_schedule schedule = { 0 };
	TD_TRY(td_vec_resize(&schedule.turns, 1));
	bool loss_pending = false;
	struct td_switch record = { .kind = TD_SWITCH_OTHER };
	for (size_t offset = 0; record.kind != TD_SWITCH_END;) {
		TD_TRY(td_switch_next(records, &offset, &record));
		if (record.kind == TD_SWITCH_IN || record.kind == TD_SWITCH_OUT) {
			uint64_t tsc = td_clock_to_tsc(clock, record.time_ns);
			TD_TRY(apply(&schedule, &record, tsc, &loss_pending));
		} else if (record.kind == TD_SWITCH_LOST) {
			struct td_turn *current = td_vec_last(&schedule.turns);
			current->after_loss |= current->has_task;
			loss_pending = !current->has_task;
			schedule.losses++;
		}
	}
	*ret = schedule;
	schedule = (struct td_schedule){ 0 };
	return NULL;
}

void td_schedule_deinit(struct td_schedule *schedule)
{
	td_vec_free(&schedule->turns);
}

const struct td_turn *td_schedule_at(const struct td_schedule *schedule, uint64_t tsc)
{
	const struct td_turn *turns = schedule->turns.items;
	size_t begun = td_count_leading(i, schedule->turns.count, turns[i].from_tsc <= tsc);
	return &turns[begun ? begun - 1 : 0];
}
