#include "trace/replay/stack/activity.h"

#include "trace/replay/stack/spans.h"

// So that a slice costs the same, however long it is.
#define MAX_SAMPLES_IN_A_SLICE 16

static struct td_error *replay_depths(const struct td_replay_thread *thread,
				      struct td_activity *activity)
{
	TD_CLEANUP(td_call_spans_deinit) struct td_call_spans spans = { *thread };
	td_call_spans_choose(&spans, activity->start, activity->depths.count * activity->slice, 1);
	uint64_t start = activity->start, end = spans.filter.end;
	while (td_call_spans_remain(&spans)) {
		TD_TRY(td_call_spans_next(&spans));
		td_vec_each (call, &spans.calls) {
			uint64_t first =
				(TD_MAX(call->frame.start, start) - start) / activity->slice;
			uint64_t last = (TD_MIN(call->end, end) - 1 - start) / activity->slice;
			for (uint64_t i = first; i <= last; i++) {
				uint64_t *depth = &activity->depths.items[i];
				*depth = TD_MAX(*depth, (uint64_t)call->level + 1);
			}
		}
	}
	return NULL;
}

struct era {
	uint64_t start;
	int64_t floor; // the level of its outermost frame, which may be revealed only at its end
};

static struct td_error *find_era(const struct td_replay_thread *thread, uint64_t checkpoint,
				 struct era *era)
{
	const struct td_stack stack = { .blocks = &thread->trace->source.blocks,
					.thread = thread->id };
	const struct td_call_filter filter = { checkpoint - 1, checkpoint,
					       checkpoint - era->start };
	TD_AUTO_VEC struct td_calls calls = { 0 };
	TD_TRY(td_stack_rows_read_calls(&thread->trace->db, &stack, &filter, &calls));
	td_vec_each (call, &calls) {
		if (call->frame.kind == TD_FRAME_ERA)
			era->floor = call->level + 1;
	}
	return NULL;
}

static struct td_error *sample_slice(const struct td_replay_thread *thread, uint64_t start,
				     uint64_t end, struct era *era, uint64_t *depth)
{
	td_index_each (row, &thread->trace->db,
		       "SELECT start, floor, depth, era_start FROM checkpoints"
		       " WHERE thread = ? AND start <= ? ORDER BY start DESC LIMIT ?",
		       thread->id, end, MAX_SAMPLES_IN_A_SLICE) {
		uint64_t checkpoint = td_index_u64(&row, 0);
		int64_t floor = (int64_t)td_index_u64(&row, 1);
		if (checkpoint <= start && *depth)
			break;
		if (era->start != td_index_u64(&row, 3)) {
			*era = (struct era){ td_index_u64(&row, 3), floor };
			TD_TRY(find_era(thread, checkpoint, era));
		}
		*depth = TD_MAX(*depth, td_index_u64(&row, 2) + (uint64_t)(floor - era->floor));
	}
	return NULL;
}

struct td_error *td_activity_read(const struct td_replay_thread *thread,
				  struct td_activity *activity)
{
	uint64_t rest = thread->instructions - TD_MIN(activity->start, thread->instructions);
	uint64_t slices = rest ? (rest - 1) / activity->slice + 1 : 0;
	TD_TRY(td_vec_resize(&activity->depths, TD_MIN(slices, activity->limit)));
	activity->is_sampled = activity->slice >= TD_LONG_CALL;
	if (!activity->is_sampled)
		return slices ? replay_depths(thread, activity) : NULL;
	struct era era = { .start = TD_OUTSIDE };
	uint64_t start = activity->start;
	td_vec_each (depth, &activity->depths) {
		uint64_t end = start + TD_MIN(activity->slice, thread->instructions - start);
		TD_TRY(sample_slice(thread, start, end, &era, depth));
		start = end;
	}
	return NULL;
}

void td_activity_deinit(struct td_activity *activity)
{
	td_vec_free(&activity->depths);
}
